"""The sources and settings of the programs that programs_loads.py starts."""

NGINX = """
daemon off;
worker_processes 2;
pid nginx.pid;
events {}
http {
  access_log off;
  client_body_temp_path temp;
  fastcgi_temp_path temp;
  proxy_temp_path temp;
  scgi_temp_path temp;
  uwsgi_temp_path temp;
  gzip on;
  keepalive_requests 1000000;
  server { listen 127.0.0.1:PORT; root .; }
}
"""

MAKEFILE = """
all: $(addsuffix .o,$(shell seq 1000))
%.o: unit.cc
\t@g++ -O2 -pipe -c $< -o $@
"""

# Quick to compile, so that each tool's turn covers all of the compiler's phases.
CXX = """
#include <map>
#include <string>

std::map<std::string, int> count_words(const std::string& text) {
  std::map<std::string, int> counts;
  for (size_t at = 0, end; (end = text.find(' ', at)) != text.npos; at = end + 1)
    ++counts[text.substr(at, end - at)];
  return counts;
}
"""

NODE = """
const crypto = require('crypto');

function orders(count) {
  return Array.from({length: count}, (_, id) => ({id, name: `order ${id * 7919 % 1000}`}));
}

require('http').createServer((request, response) => {
  const sorted = orders(200).sort((a, b) => a.name.localeCompare(b.name));
  const body = JSON.stringify(sorted.filter(order => /[1-8]$/.test(order.name)));
  response.setHeader('ETag', crypto.createHash('sha1').update(body).digest('hex'));
  response.end(body);
}).listen(process.argv[2], '127.0.0.1');
"""

GO = """
package main

import (
    "crypto/sha1"
    "encoding/json"
    "fmt"
    "net/http"
    "os"
    "sort"
)

type order struct {
    Id   int
    Name string
}

func serve(response http.ResponseWriter, _ *http.Request) {
    var orders []order
    for id := 0; id < 200; id++ {
        orders = append(orders, order{id, fmt.Sprint("order ", id*7919%1000)})
    }
    sort.Slice(orders, func(a, b int) bool { return orders[a].Name < orders[b].Name })
    body, _ := json.Marshal(orders)
    response.Header().Set("ETag", fmt.Sprintf("%x", sha1.Sum(body)))
    response.Write(body)
}

func main() {
    panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], http.HandlerFunc(serve)))
}
"""

# It is nearly always inside MPI, so that its stacks do not depend on how long a rank is delayed.
MPI = """
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { kCells = 8 };
static double cells[kCells + 2];

int main(int argc, char** argv) {
  int rank, size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank == 0) puts("ready"), fflush(stdout);
  for (;;) {
    double sum = 0;
    for (int i = 1; i <= kCells; ++i) sum += cells[i] = cos(cells[i - 1] + cells[i + 1]);
    MPI_Sendrecv(&cells[kCells], 1, MPI_DOUBLE, (rank + 1) % size, 0, cells, 1, MPI_DOUBLE,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
}
"""
