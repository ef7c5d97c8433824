"""steps.py DIR: a model that follows a list of tool calls, with Google's and GitHub's services around it.

DIR/steps has one call a line: a tool's name, a space and its arguments in JSON. The name may be the end
of the tool's, and "shell" is the agent's own shell tool. The model makes one call a turn, and then says
MOCK-DONE. It speaks Gemini's generateContent, also as Code Assist wraps it, and OpenAI's Chat
Completions. The certificate and the logs are as in model.py. Give it fake keys only.

Google's token endpoint takes the code pasted-code and the refresh token fake-key-refresh. Code Assist
takes only the access tokens that it has issued. They last an hour, or as many seconds as DIR/lifetime says.
"""
import json
import os
import re
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

DONE = "MOCK-DONE"
CREDENTIALS = ("x-api-key", "authorization", "x-goog-api-key")
SHELLS = ("run_shell_command", "bash")
COPILOT_MODEL = {
    "id": "claude-sonnet-4.5", "name": "Sonnet", "vendor": "Anthropic", "model_picker_enabled": True,
    "policy": {"state": "enabled"}, "supported_endpoints": ["/chat/completions"],
    "capabilities": {"type": "chat", "family": "claude-sonnet-4.5", "tokenizer": "o200k_base",
                     "supports": {"streaming": True, "tool_calls": True},
                     "limits": {"max_prompt_tokens": 128000, "max_context_window_tokens": 128000,
                                "max_output_tokens": 4096}}}
# What the agents ask before they start, by the last word of the path.
FIXED = {
    "tokeninfo": {"expires_in": 3600, "scope": "email"},
    "userinfo": {"email": "test@example.test"},
    "loadCodeAssist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "test"},
    "listExperiments": {}, "fetchAdminControls": {}, "retrieveUserQuota": {}, "recordCodeAssistMetrics": {},
    "countTokens": {"totalTokens": 1},
    # On this plan Copilot asks for the registry before it starts an MCP server.
    "user": {"login": "tester", "id": 1, "copilot_plan": "business", "chat_enabled": True,
             "is_mcp_enabled": True, "endpoints": {"api": "https://api.individual.githubcopilot.com"}},
    "mcp_registry": {"mcp_registries": []},
    "models": {"data": [COPILOT_MODEL]},
}


def next_call(tools, answered):
    """The tool and arguments for the turn after this many results, or None."""
    steps = Path("steps").read_text().splitlines()
    if answered >= len(steps):
        return None
    name, arguments = steps[answered].split(" ", 1)
    tool = next((t for t in tools if (t in SHELLS if name == "shell" else t.endswith(name))), None)
    return tool and (tool, json.loads(arguments))


def generate_content(request):
    tools = [f["name"] for tool in request.get("tools", []) for f in tool.get("functionDeclarations", [])]
    call = next_call(tools, sum("functionResponse" in p for turn in request["contents"] for p in turn["parts"]))
    part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": DONE}
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2}}


def chat_completion(request):
    answered = sum(message["role"] == "tool" for message in request["messages"])
    call = next_call([tool["function"]["name"] for tool in request.get("tools", []) if "function" in tool], answered)
    message = {"role": "assistant", "content": None if call else DONE}
    if call:
        message["tool_calls"] = [{"index": 0, "id": f"call_{answered}", "type": "function",
                                  "function": {"name": call[0], "arguments": json.dumps(call[1])}}]
    choice = {"index": 0, "delta" if request.get("stream") else "message": message,
              "finish_reason": "tool_calls" if call else "stop"}
    return {"id": f"chat_{answered}", "created": 1, "model": request["model"], "choices": [choice],
            "object": "chat.completion.chunk" if request.get("stream") else "chat.completion",
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}}


def record(name, *words):
    with open(name, "a") as log:
        print(*words, file=log)


class Services(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    issued = 0

    def log_request(self, code="-", size="-"):
        record("model.log", self.headers["host"], self.command, self.path, int(code),
               *(f"{name}: {self.headers[name]}" for name in CREDENTIALS if name in self.headers))

    def reply(self, status, answer, stream=False, end=""):
        text = (f"data: {json.dumps(answer)}\n\n{end}" if stream else json.dumps(answer)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if stream else "application/json")
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text)

    def read_body(self):
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body.decode()

    def refresh(self, form):
        is_login = form.get("code") == ["pasted-code"]
        if not is_login and form.get("refresh_token") != ["fake-key-refresh"]:
            return self.reply(400, {"error": "invalid_grant"})
        lifetime = Path("lifetime")
        seconds = int(lifetime.read_text()) if lifetime.exists() else 3600
        Services.issued += 1
        # Google does not send the refresh token again.
        self.reply(200, {"access_token": f"fake-key-access-{self.issued}", "expires_in": seconds,
                         "id_token": "fake-key-identity", "token_type": "Bearer",
                         **({"refresh_token": "fake-key-refresh"} if is_login else {})})

    def do_POST(self):
        body = self.read_body()
        name = self.path.split("?")[0].replace(":", "/").rsplit("/", 1)[1]
        code_assist = self.path.startswith("/v1internal")
        if name == "token":
            return self.refresh(parse_qs(body))
        if code_assist and not re.fullmatch(r"Bearer fake-key-access-\d+", self.headers["authorization"]):
            return self.reply(401, {"error": {"code": 401, "status": "UNAUTHENTICATED"}})
        if name not in ("completions", "generateContent", "streamGenerateContent"):
            return self.reply(200 if name in FIXED else 404, FIXED.get(name, {}))
        record("prompts.log", body)
        request = json.loads(body)
        if name == "completions":
            return self.reply(200, chat_completion(request), request.get("stream"), "data: [DONE]\n\n")
        answer = {"response": generate_content(request["request"])} if code_assist else generate_content(request)
        self.reply(200, answer, name == "streamGenerateContent")

    do_GET = do_POST


os.chdir(sys.argv[1])
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("server.pem", "server.key")
server = ThreadingHTTPServer(("192.0.2.1", 443), Services)
server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
server.serve_forever()
