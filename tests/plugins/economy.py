"""What keeps the suite quick, and changes no test's outcome. It is loaded ahead of conftest.py."""

import gc

from sqlalchemy import Engine, event

gc.disable()  # Until the tests are loaded, which makes no garbage.


def pytest_collection_modifyitems(items):
    items.sort(key=lambda each: not each.get_closest_marker("long"))


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would go through all the libraries and tests again.
    gc.set_threshold(20_000)  # At the default, a twentieth of the suite's time goes on collecting.
    gc.enable()


class CompiledStatements(dict):
    """SQLAlchemy's cache, for all tests' engines. Its keys begin with an engine's own dialect."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


COMPILED = CompiledStatements()


@event.listens_for(Engine, "engine_connect")
def compile_each_statement_once(connection):
    connection.execution_options(compiled_cache=COMPILED)
