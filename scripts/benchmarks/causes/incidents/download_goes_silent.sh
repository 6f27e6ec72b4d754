#!/usr/bin/env bash
# Report: https://github.com/googleapis/google-resumable-media-python/issues/239
# The remote host vanished in the middle of a response, without closing the connection. The reader
# has no timeout.
# Names: 192\.0\.2\.2
# Names: fetch_blob
# shellcheck source=scripts/benchmarks/causes/stage.sh
source "$(dirname "$0")/../stage.sh"

link_to_remote
serve_slowly_from_remote
cat >fetch.py <<'END'
import urllib.request


def fetch_blob(url):
    with urllib.request.urlopen(url) as response, open("blob.part", "wb") as out:
        while chunk := response.read(16384):
            out.write(chunk)


fetch_blob("http://192.0.2.2:8080/blob")
END
"$PYTHON" fetch.py &
await test -s blob.part
lose_remote
sleep 10
echo "ready $!"
wait
