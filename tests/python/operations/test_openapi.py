"""The OpenAPI document is valid, complete and true."""

import re

import jsonschema
import pytest
from openapi_spec_validator import validate

from harness import REPOSITORY, SESSION_HEADER
from operations.support.commands import HEADLINE, OFFLINE


@pytest.fixture(scope="module")
def alice(launch_for_module):
    return launch_for_module("up", env=OFFLINE | {"AGENT_API_KEY": "key"}).wait_ready().user()


@pytest.fixture(scope="module")
def document(alice):
    return alice.get("/openapi.json")


def test_it_is_valid_and_says_how_to_authenticate(document):
    validate(document)
    assert {scheme["type"] for scheme in document["components"]["securitySchemes"].values()} == {"apiKey", "http"}
    assert SESSION_HEADER in str(document["paths"]["/invocations"]["post"]["parameters"])


def test_it_has_every_route_of_the_manual(document):
    def shape(method, path):
        return method.upper(), re.sub(r"\{\w+\}", "{}", path)

    manual = re.findall(r"`(GET|POST|PATCH|DELETE) (/[^?`]+)", (REPOSITORY / "docs/api.md").read_text())
    described = {shape(method, path) for path, methods in document["paths"].items() for method in methods}

    assert len(manual) > 15
    assert {shape(*route) for route in manual} - described <= {("GET", "/openapi.json")}


def test_real_replies_fit_their_schemas(alice, document):
    def conforming(method, path, **arguments):
        answer = alice.http.request(method, path, **arguments)
        template = next(known for known in document["paths"] if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", known), path))
        described = document["paths"][template][method.lower()]["responses"][str(answer.status_code)]
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(answer.json(), {**schema, "components": document["components"]})
        return answer.json()

    fact = conforming("POST", "/api/memory", json={"memory": "I am vegetarian"})
    approval = conforming("POST", "/invocations", json={"message": HEADLINE})["approvals"][0]
    assert conforming("POST", "/invocations", json={"decisions": [{"id": approval["id"], "approve": True}]})["receipts"]
    conforming("POST", "/invocations", json={"message": ""})
    conforming("POST", "/invocations", json={"message": "hello", "detach": True})
    conforming("POST", "/api/render", json={"texts": ["*hi*"]})
    conforming("GET", "/api/history", params={"session": "s1"})
    conforming("GET", "/api/memory", params={"q": "vegetarian"})
    for path in ["/health", "/ready", "/api/info", "/api/actors", "/api/sessions", "/api/memory"]:
        conforming("GET", path)
    conforming("GET", "/api/sessions/s1/turns")
    conforming("GET", "/api/actors/alice/export")
    conforming("PATCH", f"/api/memory/{fact['id']}", json={"memory": "I am vegan"})
    for path in [f"/api/memory/{fact['id']}", "/api/sessions/s1", "/api/actors/alice"]:
        conforming("DELETE", path)
