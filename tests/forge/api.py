"""api.py DIR: a mock of GitHub's API, over TLS on 192.0.2.2:443 in the test's namespace.

It knows the repository team/app, whose branches are those of DIR/git/team/app.git if that exists, and
the token in DIR/token. With that token it carries out every mutation and every REST call, so that only
sbx can refuse one. DIR/api.log gets a line for each request, and one for each top-level field that ran.
Pull requests are kept in DIR/pulls.json.
"""
import json
import os
import re
import ssl
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOKENS = re.compile(r'#[^\r\n]*|"""(?:\\"""|.)*?"""|"(?:\\.|[^"\\])*"|\.\.\.|[-\w]+|[^\s,]', re.S)
TIME = "2026-01-01T10:00:00Z"
URL = "https://github.com/team/app"
USER = {"__typename": "User", "id": "U_1", "login": "tester"}
LABEL = {"id": "L_1", "name": "bug"}
PULLS = Path("pulls.json")


def record(*words):
    with open("api.log", "a") as log:
        print(*words, file=log)


class Document:
    """Reads as much of GraphQL as gh and the tests use, and checks nothing."""

    def __init__(self, text, variables):
        self.tokens = [token for token in TOKENS.findall(text) if token[0] != "#"][::-1]
        self.variables, self.operations, self.fragments = variables, {}, {}
        while self.tokens:
            kind = "query" if self.tokens[-1] == "{" else self.tokens.pop()
            name = None if self.tokens[-1] in "{(" else self.tokens.pop()
            self.skip_to_selections()
            if kind == "fragment":
                self.fragments[name] = self.selections()
            else:
                self.operations[name] = kind, self.selections()

    def take(self, token):
        return self.tokens[-1] == token and self.tokens.pop()

    def skip_to_selections(self):
        depth = 0
        while depth or self.tokens[-1] != "{":
            depth += {"(": 1, ")": -1}.get(self.tokens.pop(), 0)

    def pairs(self, end):
        found = {}
        while not self.take(end):
            name, _ = self.tokens.pop(), self.tokens.pop()
            found[name] = self.value()
        return found

    def value(self):
        if self.take("$"):
            return self.variables.get(self.tokens.pop())
        if self.take("{"):
            return self.pairs("}")
        if self.take("["):
            return [self.value() for _ in iter(lambda: self.take("]"), "]")]
        return self.tokens.pop().strip('"')

    def selections(self):
        """Each is (key, field, arguments, selections). In a fragment the key is None and the field is its type."""
        found = []
        self.take("{")
        while not self.take("}"):
            if not self.take("..."):
                key = self.tokens.pop()
                field = self.tokens.pop() if self.take(":") else key
                arguments = self.pairs(")") if self.take("(") else {}
                while self.take("@"):
                    self.tokens.pop()
                    if self.take("("):
                        self.pairs(")")
                found.append((key, field, arguments, self.selections() if self.tokens[-1] == "{" else None))
            elif self.take("on"):
                found.append((None, self.tokens.pop(), None, self.selections()))
            else:
                found.append((None, None, None, self.selections() if self.tokens[-1] == "{" else self.tokens.pop()))
        return found

    def select(self, value, selections):
        """Exactly the fields that were asked for, as gh's decoder demands. An unknown one is null."""
        if value is None or selections is None:
            return value
        if isinstance(value, list):
            return [self.select(each, selections) for each in value]
        result = {}
        for key, field, arguments, inner in selections:
            if key:
                found = value.get(field)
                result[key] = self.select(found(arguments) if callable(found) else found, inner)
            elif field in (None, value.get("__typename")):
                result |= self.select(value, self.fragments[inner] if isinstance(inner, str) else inner)
        return result


class Root:
    """The top of an operation, which records each field that is run."""

    def __init__(self, kind, fields):
        self.kind, self.fields = kind, fields

    def get(self, field):
        if field == "__typename":
            return self.kind.title()
        record(self.kind, field)
        return self.fields.get(field, {})


def connection(*nodes):
    return {"nodes": list(nodes), "totalCount": len(nodes), "pageInfo": {"hasNextPage": False}}


def pulls():
    return json.loads(PULLS.read_text()) if PULLS.exists() else []


def pull_request(number):
    check = {"__typename": "CheckRun", "name": "unit-tests", "status": "COMPLETED", "conclusion": "SUCCESS",
             "startedAt": TIME, "completedAt": TIME, "detailsUrl": f"{URL}/runs/1"}
    commit = {"oid": "1" * 40, "statusCheckRollup": {"contexts": connection(check)}}
    return {"__typename": "PullRequest", "id": f"PR_{number}", "number": number, "url": f"{URL}/pull/{number}",
            "state": "OPEN", "author": USER, "createdAt": TIME, "mergeStateStatus": "CLEAN",
            "headRepositoryOwner": {"login": "team"}, "headRepository": {"name": "app"},
            "commits": connection({"commit": commit}), **pulls()[number - 1]}


def create_pull_request(arguments):
    asked = arguments["input"]
    if os.path.exists("git/team/app.git"):
        branch = ["git", "--git-dir=git/team/app.git", "rev-parse", "--verify", f"refs/heads/{asked['headRefName']}"]
        asked["headRefOid"] = subprocess.check_output(branch, text=True).strip()
    PULLS.write_text(json.dumps([*pulls(), asked]))
    return {"pullRequest": pull_request(len(pulls()))}


def pull_requests(arguments):
    return connection(*(pull_request(number) for number, pull in enumerate(pulls(), 1)
                        if arguments.get("headRefName") in (None, pull["headRefName"])))


ISSUE = {"__typename": "Issue", "id": "I_70", "number": 70, "url": f"{URL}/issues/70", "state": "OPEN", "author": USER,
         "title": "The soup is cold", "body": "Warm it up.", "createdAt": TIME, "comments": connection()}
REPOSITORY = {"__typename": "Repository", "id": "R_1", "name": "app", "owner": {"login": "team"}, "url": URL,
              "viewerPermission": "ADMIN", "defaultBranchRef": {"name": "main"}, "hasIssuesEnabled": True,
              "mergeCommitAllowed": True, "issue": ISSUE, "issueOrPullRequest": ISSUE, "pullRequests": pull_requests,
              "label": LABEL, "labels": connection(LABEL),
              "pullRequest": lambda arguments: pull_request(int(arguments["number"]))}
FIELDS = {"repository": REPOSITORY, "viewer": USER, "__type": {"fields": []}, "createPullRequest": create_pull_request,
          "node": lambda arguments: pull_request(int(arguments["id"][3:])) if arguments["id"][0] == "P" else ISSUE}


def execute(request):
    if isinstance(request, list):
        return [execute(each) for each in request]
    document = Document(request["query"], request.get("variables") or {})
    kind, selections = document.operations[request.get("operationName") or next(iter(document.operations))]
    return {"data": document.select(Root(kind, FIELDS), selections)}


class Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_request(self, code="-", size="-"):
        pass

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        token = self.headers.get("authorization", "").rpartition(" ")[2]
        record(self.command, self.path, token)
        if token != Path("token").read_text().strip():
            status, result = 401, {"message": "Bad credentials"}
        else:
            status, result = 200, execute(json.loads(body)) if (self.command, self.path) == ("POST", "/graphql") else {}
        text = json.dumps(result).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer


os.chdir(sys.argv[1])
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("server.pem", "server.key")
server = ThreadingHTTPServer(("192.0.2.2", 443), Api)
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
Path("api.log").touch()
server.serve_forever()
