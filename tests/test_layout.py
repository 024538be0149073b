"""Imports point one way, in the order of the table in docs/architecture.md."""

import ast
import graphlib
import re
from collections import Counter

import pytest
from conftest import ROOT

TABLE = (ROOT / "docs/architecture.md").read_text().partition("| Package in")[2].partition("\n\n")[0]
LEVELS = {
    name: level
    for level, line in enumerate(TABLE.splitlines())
    for name in re.findall(r"`(\w+)`", line[1:].split("|")[0])
}
PACKAGES = sorted(
    path.stem for path in ROOT.glob("lidkit/[a-z]*") if path.suffix == ".py" or (path / "__init__.py").exists()
)


def imports(package):
    """Each file with each of lidkit's packages that it imports, within functions too."""
    for file in [*ROOT.glob(f"lidkit/{package}.py"), *ROOT.glob(f"lidkit/{package}/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{file} has a relative import"
                names = [f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".") for alias in node.names]
                yield from ((file.name, name[1]) for name in names if name[0] == "lidkit" and name[1] in PACKAGES)


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_imports_only_from_those_above_it(package):
    assert [(file, other) for file, other in imports(package) if LEVELS[other] > LEVELS[package]] == []


@pytest.mark.parametrize("package", ["features", "backends", "frontends/ivector"])
def test_the_mathematics_knows_nothing_of_files_or_jobs(package):
    found = list(imports(package))
    assert found and [(file, other) for file, other in found if other in ("io", "jobs", "script")] == []


MODULES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(file.read_text())
    for file in ROOT.glob("lidkit/*/**/*.py")
}


def test_no_modules_import_each_other_in_a_circle():
    graph = {
        name: {
            f"{node.module}.{alias.name}" if f"{node.module}.{alias.name}" in MODULES else node.module
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        for name, tree in MODULES.items()
    }
    assert set(graphlib.TopologicalSorter(graph).static_order()) > MODULES.keys()


def test_no_two_modules_or_classes_have_one_name():
    names = [name.rpartition(".")[2] for name in MODULES]
    names += [node.name for tree in MODULES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    assert [name for name, count in Counter(names).items() if count > 1] == ["registry"]  # docs/extending.md names both
