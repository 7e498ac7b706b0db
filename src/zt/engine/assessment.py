"""What zt concludes about one step."""

from dataclasses import dataclass

from zt.detect.risk import Risk
from zt.jsontext import Json
from zt.rules.findings import Finding, Verdict


@dataclass(frozen=True, slots=True)
class Assessment:
    verdict: Verdict
    score: int
    action: int
    scope: int
    injection: int
    findings: tuple[Finding, ...]
    risk: Risk
    #: The action types of the reply's calls: zt's own, and those that the policy names.
    effects: tuple[str, ...] = ()

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(finding.rule.value for finding in self.findings))

    def figures(self) -> Json:
        """The part that holds no text, named alike in the audit log and in replay."""
        return {
            "verdict": self.verdict.value,
            "score": self.score,
            "action": self.action,
            "scope": self.scope,
            "injection": self.injection,
            "rules": self.rules,
        }
