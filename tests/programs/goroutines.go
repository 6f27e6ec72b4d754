// `goroutines SCENE`: goroutines in trouble, or not. It prints "ready" when they are in place.
package main

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"
)

var ledger, rates sync.Mutex
var routes sync.RWMutex
var turns int

type account struct {
	number int
	guard  sync.Mutex
}

// Returns when `count` goroutines are parked inside `function`.
func await(count int, function string) {
	for dump := make([]byte, 1<<20); ; time.Sleep(time.Millisecond) {
		found := 0
		for _, one := range strings.Split(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
			if strings.Contains(one, function) && !strings.Contains(one, "[runn") {
				found++
			}
		}
		if found >= count {
			return
		}
	}
}

func settle(both *sync.WaitGroup) {
	ledger.Lock()
	both.Done()
	both.Wait()
	rates.Lock()
}

func reprice(both *sync.WaitGroup) {
	rates.Lock()
	both.Done()
	both.Wait()
	ledger.Lock()
}

func transfer(from, to *account, both *sync.WaitGroup) {
	from.guard.Lock()
	defer from.guard.Unlock()
	both.Done()
	both.Wait()
	to.guard.Lock()
	defer to.guard.Unlock()
}

func rewriteRoutes(held chan bool) {
	routes.Lock()
	held <- true
	time.Sleep(time.Hour)
}

func lookUp() { routes.RLock() }

func publish(results chan int) { results <- 1 }

func handleRequest() { go publish(make(chan int)) }

//go:noinline
func hop() {
	for {
		if turns++; turns%1000000 == 0 {
			runtime.Gosched()
		}
	}
}

//go:noinline
func yield() {
	for turns == 0 {
		runtime.Gosched()
	}
}

func work(jobs chan int) {
	for range jobs {
		ledger.Lock()
		turns++
		ledger.Unlock()
	}
}

func serve(listener net.Listener) { listener.Accept() }

func choose(first, second chan int) {
	select {
	case <-first:
	case <-second:
	}
}

func awaitAll(all *sync.WaitGroup) { all.Wait() }

type page struct{ links int }

func fetch(wanted chan string, fetched chan page) {
	for range wanted {
		fetched <- page{4}
	}
}

func parse(wanted chan string, fetched chan page) {
	for one := range fetched {
		for i := 0; i < one.links; i++ {
			wanted <- "link"
		}
	}
}

func gather() {
	var all sync.WaitGroup
	results := make(chan page)
	for i := 0; i < 8; i++ {
		all.Add(1)
		go func() {
			defer all.Done()
			results <- page{}
		}()
	}
	all.Wait()
	<-results
}

func loadAll() {
	var all sync.WaitGroup
	all.Add(2)
	go all.Done()
	all.Wait()
}

func fetchManifest(address string) {
	connection, _ := net.Dial("tcp", address)
	connection.Write([]byte("GET"))
	connection.Read(make([]byte, 1))
}

func number(ids chan int) {
	for id := 0; ; id++ {
		ids <- id
	}
}

type registry struct {
	size  int
	guard sync.RWMutex
}

//go:noinline
func (r *registry) count() int {
	r.guard.RLock()
	defer r.guard.RUnlock()
	return r.size
}

//go:noinline
func (r *registry) list() int {
	r.guard.RLock()
	defer r.guard.RUnlock()
	go r.guard.Lock()
	await(1, "(*RWMutex).Lock")
	return r.count()
}

func save() {
	ledger.Lock()
	defer ledger.Unlock()
	time.Sleep(50 * time.Millisecond)
}

func drain(jobs chan int, all *sync.WaitGroup) {
	defer all.Done()
	for range jobs {
	}
}

func forgetToClose() {
	var all sync.WaitGroup
	jobs := make(chan int)
	all.Add(1)
	go drain(jobs, &all)
	jobs <- 1
	all.Wait()
}

func awaitReply() {
	reply, failure := make(chan int), make(chan error)
	go func() {}()
	select {
	case <-reply:
	case <-failure:
	}
}

// Only a timer's function, through the heap, can end these waits.
func awaitTimer() {
	far := &struct{ near *struct{ due chan int } }{&struct{ due chan int }{make(chan int)}}
	time.AfterFunc(time.Hour, func() { far.near.due <- 1 })
	go func() {}()
	<-far.near.due
}

//go:noinline
func park() {
	forever := make(chan int)
	go time.Sleep(time.Hour)
	fmt.Println("ready")
	<-forever
}

func never() { <-(chan int)(nil) }

// A database whose transactions do nothing.
type store struct{ driver.Conn }

func (store) Open(string) (driver.Conn, error) { return store{}, nil }
func (store) Begin() (driver.Tx, error)        { return nil, nil }

func loadAccount(db *sql.DB) { db.Begin() }

var slots = make(chan bool, 1)

//go:noinline
func resize() { slots <- true }

// What the hook leaves behind ends with this program's input.
func runHook() {
	hook := exec.Command("sh", "-c", "cat <&3 &")
	hook.ExtraFiles = []*os.File{os.Stdin}
	hook.CombinedOutput()
}

func main() {
	var both sync.WaitGroup
	both.Add(2)
	switch os.Args[1] {
	case "globals":
		go settle(&both)
		go reprice(&both)
		await(2, "lockSlow")
	case "pool":
		sql.Register("store", store{})
		db, _ := sql.Open("store", "")
		db.SetMaxOpenConns(1)
		loadAccount(db)
		go loadAccount(db)
		await(1, "(*DB).conn(")
	case "slots":
		for i := 0; i < 6; i++ {
			go resize()
		}
		await(5, "main.resize")
	case "hook":
		go runHook()
		await(1, "main.runHook")
	case "status":
		go func() {
			for range time.Tick(100 * time.Millisecond) {
				os.WriteFile("/dev/null", nil, 0)
			}
		}()
	case "fields":
		one, other := &account{number: 1}, &account{number: 2}
		go transfer(one, other, &both)
		go transfer(other, one, &both)
		await(2, "lockSlow")
	case "circle":
		wanted, fetched := make(chan string, 2), make(chan page)
		go fetch(wanted, fetched)
		go parse(wanted, fetched)
		func() { wanted <- "start" }()
		await(2, "[chan send")
	case "again":
		shared := &registry{}
		go shared.list()
		await(1, "(*registry).count")
		defer runtime.KeepAlive(shared)
	case "turns":
		for i := 0; i < 2000; i++ {
			go save()
		}
	case "gather":
		go gather()
		await(8, "[chan send")
		await(1, "(*WaitGroup).Wait")
	case "undone":
		go loadAll()
		await(1, "(*WaitGroup).Wait")
	case "unclosed":
		go forgetToClose()
		await(1, "(*WaitGroup).Wait")
	case "unanswered":
		go awaitReply()
		await(1, "[select")
	case "timer":
		go awaitTimer()
		await(1, "[chan receive")
	case "parked":
		park()
	case "request":
		listener, _ := net.Listen("tcp", "127.0.0.1:0")
		defer listener.Close()
		go fetchManifest(listener.Addr().String())
		await(1, "(*conn).Read")
	case "readers":
		held := make(chan bool)
		go rewriteRoutes(held)
		<-held
		for i := 0; i < 5; i++ {
			go lookUp()
		}
		await(5, "RLock")
	case "leak":
		go func() {
			for range time.Tick(5 * time.Millisecond) {
				handleRequest()
				handleRequest()
			}
		}()
	case "hop":
		go hop()
	case "yield":
		go yield()
	case "crowd":
		for i := 0; i < 100000; i++ {
			handleRequest()
		}
		time.Sleep(time.Second)
	case "idle":
		listener, _ := net.Listen("tcp", "127.0.0.1:0")
		go serve(listener)
		for i := 0; i < 4; i++ {
			go work(make(chan int))
		}
		go choose(make(chan int), make(chan int))
		go awaitAll(&both)
		go number(make(chan int))
		go never()
		await(1, "main.number")
		await(1, "main.never")
		await(4, "main.work")
		await(1, "main.serve")
		await(1, "main.choose")
		await(1, "main.awaitAll")
	case "contended":
		jobs := make(chan int, 100)
		for i := 0; i < 16; i++ {
			go work(jobs)
		}
		go func() {
			for range time.Tick(time.Millisecond) {
				for i := 0; i < 100; i++ {
					jobs <- i
				}
			}
		}()
	}
	fmt.Println("ready")
	time.Sleep(time.Hour)
}
