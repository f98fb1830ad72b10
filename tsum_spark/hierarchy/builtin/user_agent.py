"""The `user-agent` hierarchy: browsers, operating systems and devices."""

from tsum_spark.hierarchy.context import BindingContext
from tsum_spark.hierarchy.extras import import_extra
from tsum_spark.hierarchy.levels import MALFORMED
from tsum_spark.hierarchy.specs import FunctionSpec

_PATHS = (("browser version", "browser"), ("OS version", "OS"), ("device",))
_MAX_USER_AGENT_CHARS = 1000
_OTHER_LABEL = "Other"


def build_declared(_context: BindingContext, _argument: str) -> list[FunctionSpec]:
    parse = import_extra("ua_parser", "web", "user-agent").parse

    def parse_user_agent(text: object) -> dict[str, str]:
        agent = parse(str(text)[:_MAX_USER_AGENT_CHARS])
        unknown_label = _OTHER_LABEL if agent.user_agent or agent.os or agent.device else MALFORMED
        groups = {"device": agent.device.family if agent.device else unknown_label}
        for name, software in (("browser", agent.user_agent), ("OS", agent.os)):
            groups[name] = software.family if software else unknown_label
            groups[f"{name} version"] = groups[name] + (f" {software.major}" if software and software.major else "")
        return groups

    return [FunctionSpec("user-agent", "", _PATHS, parse_user_agent)]
