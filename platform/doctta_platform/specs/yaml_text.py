"""YAML from a user: bounded in size and depth, with no key given twice."""

from typing import Any

import yaml

from doctta_platform.errors import UserError

MAX_JOB_BYTES = 100_000
MAX_DEPTH = 10


class _JobLoader(yaml.SafeLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        here = self.peek_event().start_mark  # type: ignore[no-untyped-call]
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="aliases (*) are not supported", problem_mark=here)
        if self.depth == MAX_DEPTH:
            problem = f"nested more than {MAX_DEPTH} deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=here)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"{key.value} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_yaml(content: bytes, where: str) -> Any:
    if len(content) > MAX_JOB_BYTES:
        raise UserError(f"{where}: larger than the limit of {MAX_JOB_BYTES // 1000} kB")
    try:
        return yaml.load(content, _JobLoader)
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        raise UserError(f"{where}:{line} {error.problem}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # PyYAML raises the last three for a value that does not fit its type, such as a 13th month.
        raise UserError(f"{where}: not readable as YAML: {str(error).splitlines()[0]}") from None
