"""The package's parts depend on each other one way only."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import phonetorch

PACKAGE = Path(phonetorch.__file__).parent
# Each may import only from those before it.
LAYERS = """
    core ops data features pooling transforms models decoding classifiers recognizers artifact
    training evaluation reporting experiment estimators cli __main__
""".split()
ONLY_USERS = {
    "lightning": "training",
    "hydra": "experiment",
    "omegaconf": "experiment",
    "matplotlib": "reporting",
    "sklearn": "estimators",
}
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def imports(module):
    """Also those inside functions, and those for type checking."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def test_imports_run_down_the_layers():
    found = [(module, name) for module in MODULES for name in imports(module)]
    assert len(found) > 500
    for module, name in found:
        layer, top = module.split(".")[1], name.partition(".")[0]
        if name in MODULES:
            assert LAYERS.index(name.split(".")[1]) <= LAYERS.index(layer), (module, name)
        assert ONLY_USERS.get(top, layer) == layer, (module, name)
        assert (layer, top) != ("data", "torch"), module


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: set(imports(module)) & MODULES.keys() for module in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)
