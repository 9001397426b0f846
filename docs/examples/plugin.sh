# Goes to the socket with socat and jq, so that no call starts Python.
# `-t` keeps socat waiting for the reply after its input ends.
socket=$(cairn start --json | jq -r .socket)

call() {
  jq -nc --arg method "$1" --arg root "$PWD" --argjson params "$2" \
    '{jsonrpc: "2.0", id: 1, method: $method, params: ($params + {root: $root})}' |
    socat -t 30 - "UNIX-CONNECT:$socket"
}

call memory.search '{"query": "retry delay"}' | jq -r '"claim: \(.result.claims[].text)"'
call memory.get '{"id": "no-such-record"}' | jq -r '"error: \(.error.code) \(.error.data.kind)"'
