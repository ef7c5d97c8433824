"""server.py DIR: Bedrock and Vertex, over TLS on port 443 of the test's own namespace.

It checks each signature with botocore, which shares no code with sbx. The secret of the key
"fake-id-N" is "fake/secret+N", and its session token, if it has one, "fake/token+N=". It takes the
access tokens "fake-access-N", and the API keys "fake-key...".
A key or token that is named in DIR/revoked has expired. Each request
and its verdict go to model.log, and a model's prompts to prompts.log. A request with the header
X-Echo gets its own headers back; one to a model's endpoint gets tests/agents/model.py's script.
"""
import base64
import hashlib
import json
import os
import re
import struct
import sys
import zlib

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "agents"))
import model  # noqa: E402

SIGNATURE = re.compile(r"AWS4-HMAC-SHA256 Credential=fake-id-(\w+)/\d+/([^/]+)/([^/]+)/aws4_request, "
                       r"SignedHeaders=([^,]+), Signature=(\w+)$")


def is_revoked(name):
    return os.path.exists("revoked") and name in open("revoked").read().split()


def event_frame(kind, content):
    """One message of application/vnd.amazon.eventstream."""
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
                       for name, value in fields.items())
    payload = json.dumps(content).encode()
    message = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message += struct.pack(">I", zlib.crc32(message)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


class Cloud(model.Model):
    def log_request(self, code="-", size="-"):
        pass

    def read_body(self):
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def judge_signature(self, body, number, region, service, names, signature):
        token = self.headers["x-amz-security-token"]
        request = AWSRequest(self.command, f"https://{self.headers['host']}{self.path}", data=body)
        for name, value in self.headers.items():
            if name.lower() in names.split(";"):
                request.headers[name] = value
        request.context["timestamp"] = self.headers["x-amz-date"]
        signer = SigV4Auth(Credentials(f"fake-id-{number}", f"fake/secret+{number}"), service, region)
        expected = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        declared = self.headers["x-amz-content-sha256"]
        if (signature != expected or declared not in (None, "UNSIGNED-PAYLOAD", hashlib.sha256(body).hexdigest())
                or token and (token != f"fake/token+{number}=" or "x-amz-security-token" not in names)):
            return 403, "bad signature"
        if is_revoked(f"fake-id-{number}"):
            return 403, "expired"
        return 200, f"signed by key {number} for {region}/{service} {'with' if token else 'without'} a token"

    def judge(self, body):
        authorization = self.headers.get("authorization", "")
        if match := SIGNATURE.match(authorization):
            return self.judge_signature(body, *match.groups())
        if (match := re.match(r"Bearer (fake-access-(\w+))$", authorization)) and not is_revoked(match[1]):
            return 200, f"token {match[2]} accepted"
        if (key := self.headers["x-goog-api-key"] or "").startswith("fake-key") and not authorization:
            return 200, f"key {key} accepted"
        return 401, "no good credential"

    def script(self, body):
        """The type and content of a model's answer, or None."""
        call = re.split("[/:]", self.path.split("?")[0])[-1]
        if self.path.startswith("/inference-profiles"):
            return "application/json", b'{"inferenceProfileSummaries": []}'
        if call.endswith("enerateContent") and b'"contents"' in body:
            model.record("prompts.log", body.decode())
            answer = json.dumps(model.generate_content(json.loads(body))[0])
            return (("application/json", answer.encode()) if call == "generateContent" else
                    ("text/event-stream", f"data: {answer}\n\n".encode()))
        if b'"messages"' not in body:
            return None
        model.record("prompts.log", body.decode())
        if call == "converse-stream":
            return "application/vnd.amazon.eventstream", (
                event_frame("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": model.DONE}}) +
                event_frame("contentBlockStop", {"contentBlockIndex": 0}) +
                event_frame("messageStop", {"stopReason": "end_turn"}))
        events = model.messages({"model": "scripted", **json.loads(body)})
        if call == "invoke-with-response-stream":
            return "application/vnd.amazon.eventstream", b"".join(
                event_frame("chunk", {"bytes": base64.b64encode(json.dumps(event).encode()).decode()})
                for event in events)
        if json.loads(body).get("stream"):
            return "text/event-stream", "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
                                                for event in events).encode()
        return "application/json", json.dumps(events[0]["message"]).encode()

    def do_POST(self):
        body = self.read_body()
        status, verdict = self.judge(body)
        model.record("model.log", self.headers["host"], self.command, self.path, len(body), verdict)
        echo = str(self.headers) if "x-echo" in self.headers else ""
        kind, content = status == 200 and self.script(body) or ("text/plain", f"{verdict}\n{echo}".encode())
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_DELETE = do_POST


model.serve(Cloud)
