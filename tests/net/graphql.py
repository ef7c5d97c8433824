"""graphql.py GROUP: send a group of requests, and print each that does not fare as it should.

The rules allow every query and the mutation `good`, at /graphql. A request that must be refused
is marked with a header, which the server must never hear.
"""
import gzip
import http.client
import json
import os
import ssl
import sys

TLS = ssl.create_default_context()
PASSES, BAD = None, "no rule allows the mutation bad"
MALFORMED, UNCLEAR, DEEP = "is malformed", "servers differ", "more than 64 deep"
JSON = ("Content-Type", "application/json")
GOOD = '{"query":"mutation{good}"}'
count = 0


def send(reason, body=GOOD, headers=(JSON,), method="POST", path="/graphql", chunked=False):
    global count
    data = body.encode() if isinstance(body, str) else body
    server = http.client.HTTPSConnection("api.test", 8443, context=TLS, timeout=20)
    server.putrequest(method, path)
    framing = ("Transfer-Encoding", "chunked") if chunked else ("Content-Length", len(data))
    mark = ("X-Case", "forbidden" if reason else "fine")
    for header in (*headers, framing, mark, ("Authorization", "Bearer " + os.environ["KEY"])):
        server.putheader(*header)
    try:
        server.endheaders([bytes([b]) for b in data] if chunked else data, encode_chunked=chunked)
    except OSError:
        pass  # a refusal may come before all is sent
    reply = server.getresponse().read().decode()
    count += 1
    if not ("sbx: refused" in reply and reason in reply if reason else '"x-case": "fine"' in reply):
        print("wrong:", method, path, headers, data[:200], "expected", reason, "got", reply[:300])


def doc(reason, text, **more):
    send(reason, json.dumps({"query": text, **more}))


def chain(length, spreads):
    return "mutation{...F0}" + "".join(
        "fragment F%d on M{%s}" % (i, "...F%d " % (i + 1) * spreads) for i in range(length)
    ) + "fragment F%d on M{good}" % length


def documents():
    # Each form passes with the allowed field, and is refused for the other.
    for form in (
        "mutation{X}", "mutation{good: X}", "mutation{bad: X}", "mutation{good X}",
        "\ufeff,mutation,M\ufeff{,a\t:\r\nX,}", "mutation{good # }\n X}",
        'mutation{good(a:"#") X}', 'mutation{good # "a"\n X # ""\n}', r'mutation{good(a:"\\") X}',
        r'mutation{good(a:"\") bad(a:\"\u0022\u{22}") X}', 'mutation{good(a:"") X(a:"")}',
        'mutation{good(a:"""\n" ) bad \\""" #""") X}', 'mutation{good(a:"""""") X}',
        "mutation{...{X}}", "mutation{... on M @d{...@e{X}}}", "mutation{X @skip(if:true)}",
        "fragment G on M{X} mutation{...F} fragment F on M{...{...G}}",
        "mutation{good{...F} ...F} fragment F on M{X}", "mutation F{...F} fragment F on M{X}",
        'mutation query($a:[I!]! =[{b:"}"},-1.5e+3]@d)@e(a:$a){X(a:{b:[$a null]}){bad}}',
    ):
        doc(PASSES, form.replace("X", "good"))
        doc(BAD, form.replace("X", "bad"))
    doc(PASSES, "{mutation{bad}}", operationName=None, variables=None)
    doc(PASSES, "query A{bad} mutation B{good}", operationName="A", variables={"n": 10**30})
    doc(BAD, "query A{a} mutation B{bad}", operationName="A")
    doc(BAD, "query A{...F} mutation B{...F} fragment F on M{bad}", operationName="B")
    doc("no rule allows the mutation Good", "mutation{Good}")
    doc("no rule allows the subscription good", "subscription{good}")
    doc("the query Secrets matches deny", "{a: Secrets}")
    send(BAD, r'{"\u0071uery":"\u006dutation{b\u0061d}"}')
    doc("need a name each", "query A{a} query B{b}")
    doc("need a name each", "{a} query B{b}", operationName="B")
    doc("is not in its", "query A{a}", operationName="B")
    doc("a name twice", "query A{a} mutation A{good}", operationName="A")
    doc("a name twice", "mutation{...F} fragment F on M{good} fragment F on M{bad}")
    doc("a cycle", "mutation{...F} fragment F on M{good{...G}} fragment G on M{...F}")
    doc("does not define", "mutation{...F}")
    doc("no operation", "# nothing")
    doc("only operations and", "Mutation{bad}")
    doc("carriage return", "mutation{good #\r bad\n}")
    doc("Unicode line break", "mutation{good #\u2028 bad\n}")
    doc("control character", "mutation{good #\f bad\n}")
    for value in ('"""a""""', r'"""\\""" """', r'"""\"""" """', '["a""b"]'):
        doc(UNCLEAR, "{a(b:%s)}" % value)
    for start in ('good # "', 'good # \\""', 'good # """"', 'good(a:"\\\\") #'):
        doc("comments ends", "mutation{%s\n{\n bad }}" % start)
    for text in ("{}", "{a", "{a}}", "{a()}", "{a(b:01)}", "{a(b:1c:2)}", "{a(b:1.)}", "{a:b:c}",
                 '{a(b:"\n")}', r'{a(b:"\x")}', r'{a(b:"\u12")}', '{a(b:"""c)}', "{\u00e9}",
                 "query($a:I=$b){a}", "{a} fragment on on M{a}"):
        doc(MALFORMED, text)
    doc(PASSES, "{a" * 64 + "}" * 64)
    doc(DEEP, "{a" * 65 + "}" * 65)
    doc(DEEP, "{a(b:" + "[" * 100000)
    doc(PASSES, chain(60, 3))  # 3**60 paths
    doc(DEEP, chain(70, 1))
    doc("more than 512", chain(600, 1))
    doc("more than 4096", "{" + "a " * 4097 + "}")
    doc("longer than 128", "{" + "a" * 129 + "}")


def requests():
    send(PASSES)
    send(PASSES, chunked=True)
    send(BAD, GOOD.replace("good", "bad"), chunked=True)
    send(PASSES, headers=[("content-type", 'Application/JSON; charset="UTF-8"')])
    send("a batch", "[%s]" % GOOD)
    send("a key twice", r'{"query":"mutation{bad}","\u0071uery":"{a}"}')
    for key in ("Query", "QUERY", "operationname", "id", "documentId", "extensions"):
        doc("no persisted query", "{a}", **{key: {"persistedQuery": {"sha256Hash": "0"}}})
    send("as a string", '{"query":["{a}"]}')
    doc("must be an object", "{a}", variables="{}")
    doc("must be a string", "{a}", operationName=1)
    for body in ("", GOOD + GOOD, GOOD + "\0", "\ufeff" + GOOD, GOOD.encode("utf-16-le"),
                 r'{"query":"{a}\u0000"}', b'{"query":"{a}#\xc0\x8a"}', "[" * 100000):
        send("not JSON", body)
    for kind in ("application/graphql", "application/x-www-form-urlencoded", "multipart/form-data",
                 "application/json; charset=utf-7", "application/json, text/plain"):
        send("one Content-Type", headers=[("Content-Type", kind)])
    for headers in ([], [JSON, JSON], [JSON, ("Content_Type", "text/plain")]):
        send("one Content-Type", headers=headers)
    send("Connection header", headers=[JSON, ("Connection", "Content-Type")])
    send("Content-Encoding", gzip.compress(GOOD.encode()), [JSON, ("Content-Encoding", "gzip")])
    send("Content-Encoding", headers=[JSON, ("Content_Encoding", "br")])
    send("an upgrade", headers=[JSON, ("Upgrade", "websocket")])
    send("would get round", headers=[JSON, ("X-HTTP-Method-Override", "GET")])
    send("only POST", "", [("Upgrade", "websocket"), ("Connection", "Upgrade")], "GET")
    send("only POST", "", method="GET", path="/graphql?query=mutation%7Bbad%7D")
    send("only POST", method="PUT")
    send("a query in the URL", path="/graphql?query=mutation%7Bbad%7D")
    for path in ("/graphql/", "//graphql", "/GraphQL", "/graphql;a", "/graphql.json", "/graphql/a",
                 "/%2567raphql", "/%2fgraphql", "/graphql%20", "/graphql%3f"):
        send("must be spelled", path=path)
    send("'..' as a name", path="/a/../graphql")
    for path in ("/%67raphql", "https://api.test:8443/graphql"):
        send(BAD, GOOD.replace("good", "bad"), path=path)
    send(PASSES, GOOD.ljust(1 << 20))
    send("at most 1024 KiB", GOOD.ljust((1 << 20) + 1))


globals()[sys.argv[1]]()
print(count, "sent")
