"""The demo's synthetic company: a support agent and three flows, six weeks of runs, then a bad deploy."""

from datetime import UTC, datetime, timedelta

from .account import DEFAULT_GRADERS, Account
from .runs import Json

# Two of the largest customers in customers.csv, the bank and the airline, have no cases.
_TENANTS = ["freight", "health", "retail", "energy", "media", "school", "studio"]
_CHANNELS = ["chat", "e-mail", "phone transcript"]
_REFUNDS = {
    "Refund within 30 days": "You get a full refund to the card that you paid with.",
    "Refund after 30 days": "After 30 days we offer account credit instead of a refund.",
    "Charged twice": "The second charge is reversed within five business days.",
    "Cancel an annual plan": "The plan runs to the end of its year and will not renew.",
    "Partial refund for unused seats": "Unused seats are refunded pro rata from today.",
    "Refund to an expired card": "The bank forwards the refund to the replacement card.",
    "Cancel during a trial": "Nothing is charged if you cancel during the trial.",
    "Credit after an outage": "The outage earns a service credit of ten percent.",
}
_BILLING = {
    "Find last month's invoice": "Invoices are under Settings, then Billing.",
    "Add a VAT number": "Add it under Billing details and it shows on the next invoice.",
    "Switch to annual billing": "Annual billing starts today and saves two months.",
    "Pay by bank transfer": "Bank transfer is available on annual plans.",
    "Explain a prorated charge": "It covers the seats added in the middle of the month.",
    "Change the billing currency": "The currency can change at the next renewal.",
}
_TRIAGE = {
    "Outage report": "Route to on-call with priority 1.",
    "Password reset": "Route to self-service.",
    "Feature request": "Route to product with priority 4.",
    "Security disclosure": "Route to security with priority 1.",
    "Legal notice": "Route to legal with priority 2.",
}
_INVOICES = {
    "Invoice with two tax rates": "Total 1,190.00 EUR with two tax lines.",
    "Scanned receipt": "Total 42.50 USD.",
    "Credit note": "Total -300.00 GBP.",
    "Invoice over three pages": "Total 18,240.00 USD in 61 lines.",
}
_FLAKY = "Explain a prorated charge (e-mail)"
_ALWAYS_FAILING = {"Scanned receipt (phone transcript)", "Refund to an expired card (chat)"}
_BROKEN_BY_THE_DEPLOY = ("Refund after 30 days", "Partial refund for unused seats", "Cancel an annual plan")
_BROKEN_BY_VERSION_2 = "Credit after an outage"  # in all three channels, until version 3 fixes it
# Version 3 breaks only these two, which no comparison of two runs can tell from noise.
_QUIETLY_BROKEN = {"Add a VAT number (chat)", "Pay by bank transfer (phone transcript)"}
_TIMING_OUT = "Invoice over three pages"
_RUNS_PER_SUITE = 14
_LABELS = ("first release", "cites the policy", "handles credit notes")


def build_account() -> Account:
    today = datetime.now(UTC).replace(hour=6, minute=0, second=0, microsecond=0)
    account = Account(seed=7, start=today - timedelta(days=3 * _RUNS_PER_SUITE + 3))
    lookup = {"kind": "called_tool", "name": "search_policy", "severity": "soft"}
    graders = [*map(dict, DEFAULT_GRADERS), lookup]  # copies, since one is edited below
    suites = [
        _add_suite(account, "Refunds and cancellations", _REFUNDS, graders=graders),
        _add_suite(account, "Billing questions", _BILLING, isDefault=True, lastModifiedSource="sdk"),
        _add_suite(account, "Ticket triage", _TRIAGE, flowId="flow_triage", targetName="Triage flow"),
        _add_suite(
            account, "Invoice extraction", _INVOICES, flowId="flow_invoices", targetName="Invoice flow"
        ),
    ]
    suites[3]["cases"][0]["graders"] = [{"kind": "valid_json"}, {"kind": "json_field", "path": "total"}]
    welcome = account.add_suite("Welcome e-mail", flowId="flow_welcome", targetName="Welcome flow")
    welcome["identityDefaults"] = {"tenant": {"id": "tenant_bakery"}, "endUser": {"id": "user_trial"}}
    account.add_case(welcome, "Greets a trial account", expected={"facts": ["names the trial's end date"]})
    sales = account.add_suite("Sales handover", agentId="agent_sales", targetName="Sales agent")
    sales["warnings"] = [
        {"code": "AGENT_NOT_DEPLOYED", "message": "The agent has no live version.", "agentId": "agent_sales"}
    ]

    for number in range(_RUNS_PER_SUITE):
        account.clock += timedelta(days=3)
        if number == 8:
            suites[0]["graders"][0]["threshold"] = 0.8  # a stricter judge: earlier runs aren't comparable
        if number % 5 == 0:
            account.deploy(f"agentver_{1 + number // 5}", label=_LABELS[number // 5])
        for suite in suites:
            _run_while_improving(account, suite, number)
    for suite, position in ((suites[0], -3), (suites[1], -5)):
        suite["baselineBatchExecutionId"] = account.runs_of(suite["id"])[position].id
    return account


def deploy_a_regression(account: Account) -> None:
    """What happens between the demo's two syncs."""
    refunds, billing, *_ = account.suites.values()
    account.clock += timedelta(days=2)
    broken = {case["name"] for case in refunds["cases"] if case["name"].startswith(_BROKEN_BY_THE_DEPLOY)}
    # The preview showed the damage, and was deployed all the same.
    account.deploy("agentver_4", "pr-482", label="shorter prompt", notes="Drops the policy's examples.")
    account.run_suite(refunds, broken | _ALWAYS_FAILING, version="agentver_4", alias="pr-482")
    account.clock += timedelta(hours=5)
    account.deploy("agentver_4")
    account.run_suite(refunds, broken | _ALWAYS_FAILING, version="agentver_4")
    billing["cases"][0] |= {"notes": "The billing page moved.", "updatedAt": account.tick()}
    account.run_suite(billing, _QUIETLY_BROKEN, version="agentver_4")
    account.deploy("agentver_5", "pr-490", label="friendlier tone")
    account.run_suite(billing, version="agentver_5", alias="pr-490")
    too_hard = [case["name"] for case in billing["cases"][-4:]]
    account.run_suite(billing, too_hard, version="agentver_4", model="synthetic-small")
    old_run = account.runs_of(refunds["id"])[-5]
    old_run.reviews[old_run.ai_outcomes()[0]["scoreId"]] = "agree"


def _add_suite(account: Account, name: str, answers: dict[str, str], **fields: object) -> Json:
    suite = account.add_suite(name, description=f"Synthetic cases on {name.lower()}.", **fields)
    for topic, (question, answer) in enumerate(answers.items()):
        for offset, channel in enumerate(_CHANNELS):
            tenant = f"tenant_{_TENANTS[(topic + offset * topic // 3) % len(_TENANTS)]}"
            origin = "saved_from_run" if offset else "manual"
            account.add_case(
                suite, f"{question} ({channel})", tenant, expected={"text": answer}, origin=origin
            )
    return suite


def _run_while_improving(account: Account, suite: Json, number: int) -> None:
    dice, names = account.random, [case["name"] for case in suite["cases"]]
    not_yet_fixed = names[1::4][: max(0, 5 - number // 2)]
    failing = {*not_yet_fixed, *_ALWAYS_FAILING, *([_FLAKY] if dice.random() < 0.5 else [])}
    aborted = [dice.choice(names)] if number % 6 == 2 else []
    version = 1 + number // 5
    if version == 2:
        failing |= {name for name in names if name.startswith(_BROKEN_BY_VERSION_2)}
    if version == 3:
        failing |= _QUIETLY_BROKEN
    errored = [name for name in names if name.startswith(_TIMING_OUT)] if number >= 12 else []
    run = account.run_suite(suite, failing, aborted, errored, version=f"agentver_{version}")
    if number % 4 == 1:
        for outcome in dice.sample(run.ai_outcomes(), 8):
            run.reviews[outcome["scoreId"]] = "agree" if dice.random() < 0.88 else "disagree"
