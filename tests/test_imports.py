import ast
from pathlib import Path

import phonetorch

# Each may import only from those before it.
LAYERS = """
    errors files folders settings console progress data registry tensor_files stage frames threads
    kernels features pooling transforms models classifiers artifact training evaluation experiment
    commands cli __main__
""".split()
ONLY_USERS = {"lightning": "training", "hydra": "experiment", "omegaconf": "experiment"}


def imports():
    package = Path(phonetorch.__file__).parent
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from (
                    (path, layer, f"{prefix}{alias.name}".split(".")) for alias in node.names
                )


def test_imports_run_one_way():
    found = list(imports())
    assert len(found) > 500
    for path, layer, (top, *rest) in found:
        if top == "phonetorch" and rest and rest[0] != "__version__":
            assert LAYERS.index(rest[0]) <= LAYERS.index(layer), path
        assert ONLY_USERS.get(top, layer) == layer, path
        assert (layer, top) != ("data", "torch"), path
