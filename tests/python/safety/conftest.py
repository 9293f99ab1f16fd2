import pytest

from .scenes import obliging
from .tables import Tables


@pytest.fixture
def tables():
    with Tables() as server:
        yield server


@pytest.fixture(scope="package")
def shared_database(postgres):
    return postgres.new_database()


@pytest.fixture
def postgres_url(postgres, shared_database):
    """Emptying one database is much quicker than making and migrating another."""
    if postgres.query(shared_database, "SELECT 1 FROM pg_tables WHERE tablename = 'conversations'"):
        postgres.query(shared_database, "DELETE FROM conversations")
    return shared_database


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    if request.param == "sqlite":
        return {}
    return {"DATABASE_URL": request.getfixturevalue("postgres_url")}


@pytest.fixture
def serve(launch, model, tables):
    """Starts an agent that can book tables. Its model obliges, unless a reply is queued."""
    model.script = obliging

    def start(env=None, *, keys="", server="", name="desk"):
        return launch.agent(keys + tables.toml(server), name=name, env=model.env | (env or {})).wait_ready()

    return start


@pytest.fixture
def desk(serve, store):
    """That agent, once on each store."""
    return serve(store)


@pytest.fixture
def replicas(serve, postgres_url):
    return [serve({"DATABASE_URL": postgres_url}) for _ in range(2)]
