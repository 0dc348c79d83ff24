from loadtest.processes import wait_until

MODEL = ("--model", "mf")


def on(redis):
    return (*MODEL, "--redis-url", redis.url) if redis else MODEL


def events(first, count):
    numbers = range(first, first + count)
    return [{"user": f"u{n % 7}", "item": f"i{n * n % 31}", "id": n} for n in numbers]


def post_surely(service, batch):
    """Retries, as a client should."""
    wait_until(lambda: service.http.post("/events", json=batch).status_code == 200)


def state(service):
    return service.get("/stats")["events"], service.get("/recommend/u1")


def refusal_to_start(service):
    service.launch()
    assert service.process.wait(120) != 0
    assert "Traceback" not in service.output()
    return " ".join(service.output().split())


def assert_only_reads_work(service, before):
    response = service.http.post("/events", json=events(900, 1))
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")
    assert response.json()["error"]["code"] == "unavailable"
    assert state(service) == before
    assert service.is_ready()
