"""`python -m tests.unit.doctor.rewording [--reword]`: the data of every case's findings, as JSON.

With `--reword`, each sentence in a table of messages and fixes is put in capitals as its module is imported. Code
that looks for our own words then stops finding them.
"""

import ast
import json
import re
import sys
from importlib.machinery import SourceFileLoader

# The functions that declare a message, and the position of their first argument that is one. Earlier ones are patterns.
_FIRST_SENTENCE = {"check": 2, "code": 2, "_register": 2, "KnownError": 3, "_node_fault": 2, "_row": 1}
_SENTENCE_KEYWORDS = ("message", "fix", "done")
_SHARED_SENTENCES = {"HIDES_MPS", "UNHIDE_MPS"}  # declared in one module, and used in another
_NOT_A_FIELD = re.compile(r"(?:^|(?<=\}))[^{}]+")


def _reword(node, constants):
    for each in ast.walk(node):
        if isinstance(each, ast.Constant) and isinstance(each.value, str) and " " in each.value:
            each.value = _NOT_A_FIELD.sub(lambda words: words[0].upper(), each.value)
        elif isinstance(each, ast.Name) and each.id in constants:
            _reword(constants.pop(each.id), constants)


def _reworded_code(loader, name):
    if not name.startswith("webhook."):
        return _get_code(loader, name)
    tree = ast.parse(loader.get_data(loader.path))
    assignments = (each for each in tree.body if isinstance(each, ast.Assign) and isinstance(each.targets[0], ast.Name))
    constants = {each.targets[0].id: each.value for each in assignments if not isinstance(each.value, ast.Call)}
    for shared in _SHARED_SENTENCES & constants.keys():
        _reword(constants.pop(shared), constants)
    for call in (each for each in ast.walk(tree) if isinstance(each, ast.Call)):
        if (first := _FIRST_SENTENCE.get(getattr(call.func, "id", ""))) is not None:
            for node in (*call.args[first:], *(each.value for each in call.keywords if each.arg in _SENTENCE_KEYWORDS)):
                _reword(node, constants)
    return compile(tree, loader.path, "exec")


def main():
    from tests.support import golden
    from tests.unit.doctor.test_every_code import CASES
    from webhook.policy.engine import decide
    from webhook.report.finding import reaches

    data, words = {}, {}
    for name, (run, _, _) in CASES.items():
        findings = list(run())
        data[name] = reaches(findings, "error"), [(it.code, it.severity, it.suspects, len(it.steps)) for it in findings]
        words[name] = [it.message + it.fix for it in findings if it.code == name]
    for case in golden.cases():
        decision = decide(case.pod, case.namespace, case.config, case.facts)
        data[case.name] = decision.patch, [it.code.name for it in (*decision.findings, *decision.denials)]
    json.dump({"data": data, "words": words}, sys.stdout)


if __name__ == "__main__":
    _get_code = SourceFileLoader.get_code
    if "--reword" in sys.argv:
        SourceFileLoader.get_code = _reworded_code
    main()
