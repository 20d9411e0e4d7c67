"""One eventful synthetic account for the dashboard's tests: a small suite for each thing that can happen."""

import base64
import random
from datetime import UTC, datetime, timedelta

from runtype_evals.demo.account import Account
from runtype_evals.demo.server import API_KEY

from .api import Api
from .commands import invoke
from .dashboard_pages import Dashboard
from .warehouses import DuckDb

NAMES = [f"case {number:02}" for number in range(12)]
LONG = "A very long name " * 12
MARKUP = f"**bold** [link](/linked) \"'><img src=/fetched.png> {{{{ 7 * 7 }}}} {'long' * 20}"
CONVERSATION = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Where is my refund?"}]},
]
IMAGE = base64.b64encode(random.Random(0).randbytes(30_000)).decode()


def asking(text):
    return {"messages": [{"role": "user", "content": text}]}


class Story:
    """Each `tell_` method goes up to its `yield` before the first sync, and on before the second."""

    def __init__(self, file):
        self.account, self.database = Account(start=datetime(2026, 3, 4, 9, tzinfo=UTC)), DuckDb(file)
        self.suites, self.cases, self.runs = {}, {}, {}
        with Api(self.account) as self.api:
            tales = [tell(self) for name, tell in vars(Story).items() if name.startswith("tell_")]
            for _ in range(2):
                for tale in tales:
                    next(tale, None)
                self.database.sync(api_key=API_KEY, api_url=self.api.url, recheck_after=0)
        invoke(self.database, "forget", "--run", self.runs["Forgotten run"][-1].id, "--yes")
        invoke(self.database, "forget", "--tenant", "erased tenant", "--yes")
        self.pages = Dashboard(self.database)

    def add(self, title, names=("a",), tenant=None, **fields):
        suite = self.suites[title] = self.account.add_suite(title, **fields)
        self.cases[title] = [self.account.add_case(suite, name, tenant) for name in names]
        self.runs[title] = []
        return suite

    def run(self, title, failing=(), times=1, **options):
        self.runs[title] += [
            self.account.run_suite(self.suites[title], failing, **options) for _ in range(times)
        ]
        return self.runs[title][-1]

    def suite(self, title, **runs):
        ids = {name: run if isinstance(run, str) else self.runs[title][run].id for name, run in runs.items()}
        return self.pages.open("/suite", id=self.suites[title]["id"], **ids)

    def case(self, title, number=0, run=None):
        ids = {"suite": self.suites[title]["id"], "id": self.cases[title][number]["id"]}
        return self.pages.open("/case", **ids, **({} if run is None else {"run": self.runs[title][run].id}))

    def incident(self, title):
        return self.pages.open(self.suite(title).one("#incidents").all("a")[0].attributes["href"])

    def tell_of_a_bad_deployment(self):
        suite = self.add("Refunds", [], agentId="agent_refunds")
        suite["name"] = "Old name"
        cases = [self.account.add_case(suite, name, f"tenant {n % 2}") for n, name in enumerate(NAMES)]
        self.cases["Refunds"] = cases
        cases[0]["input"] |= {"messages": CONVERSATION, "variables": {"order": 7}}
        cases[0]["expected"] = {"text": "Soon."}
        self.account.deploy("agentver_1", agent_id="agent_refunds")
        for number in range(6):
            self.run("Refunds", NAMES[10 + number % 2 :])
        yield
        suite["name"], cases[1]["name"] = "Refunds", "renamed"
        cases[9] |= {"expected": {"text": "New."}, "updatedAt": self.account.tick()}
        self.account.deploy(
            "agentver_2", agent_id="agent_refunds", label="shorter", notes="Cut the examples."
        )
        bad = self.run(
            "Refunds", [*NAMES[:8], "renamed", NAMES[11]], errored=[NAMES[8]], version="agentver_2"
        )
        bad.reviews[bad.ai_outcomes()[0]["scoreId"]] = "disagree"
        self.run("Refunds", alias="preview")

    def tell_of_an_outage_that_ended(self):
        self.add("Outage", NAMES, "tenant 10")
        self.run("Outage", times=4)
        self.run("Outage", errored=NAMES)
        self.run("Outage", times=2, version="agentver_3")
        yield

    def tell_of_errors_and_a_new_model(self):
        self.add("Errors", NAMES)
        self.run("Errors", times=4)
        run = self.account.start_run(self.suites["Errors"])
        run.model = "synthetic-small"
        self.account.finish_run(run, errored=NAMES[:6])
        for number, case in enumerate(run.cases[:6]):
            case["error"] = (
                f"Request req_{number}a got HTTP {429 if number < 4 else 500} after {400 + number} ms."
            )
        yield

    def tell_of_previews_that_outnumber_the_live_runs(self):
        self.add("Previews", "abcd")
        self.run("Previews", "abc", times=2)
        for number in range(205):
            self.run("Previews", alias=f"pr-{number % 80}")
        yield

    def tell_of_scores_without_incidents(self):
        many = [f"big {number}" for number in range(400)]
        self.add("Big", many, "tenant 1")
        self.run("Big", many[:1])
        self.add("Never worked", many[:300], "unlucky tenant")
        self.run("Never worked", many[:300])
        self.add("Previews only", "ab", "preview tenant")
        self.run("Previews only", "a", alias="staging")
        yield

    def tell_of_like_names(self):
        self.twins = [self.account.add_suite("Default suite", targetName=target) for target in "ABB"]
        for ending in ("one", "two"):
            self.account.add_suite(LONG + ending)
        self.add("Warned", warnings=[{"code": "AGENT_NOT_DEPLOYED", "message": "Deploy the agent."}])
        odd = self.add("Odd", ["double", "double", "lost"], id="a b&c=d#e%s")
        self.run("Odd", ["double", "lost"])
        self.account.delete_case(odd, self.cases["Odd"][2])
        yield

    def tell_of_a_case_that_is_replaced(self):
        suite = self.add("Replaced", [])
        cases = self.cases["Replaced"] = [self.account.add_case(suite, "kept", input=asking("Old question?"))]
        self.run("Replaced", ["kept"])
        yield
        self.account.delete_case(suite, cases[0])
        cases.append(self.account.add_case(suite, "kept", input=asking("New question?")))
        self.run("Replaced")

    def tell_of_a_case_that_is_edited_before_any_sync(self):
        self.add("Edited early")
        self.run("Edited early", "a")
        self.cases["Edited early"][0] |= {"input": asking("New question?"), "updatedAt": self.account.tick()}
        self.run("Edited early")
        yield

    def tell_of_deletions(self):
        deleted, pruned = self.add("Deleted", ["orphan"]), self.add("Pruned", "abc")
        self.run("Deleted", ["orphan"])
        self.run("Deleted", alias="preview")
        self.run("Pruned")
        yield
        self.account.delete_suite(deleted)
        self.account.delete_case(pruned, self.cases["Pruned"][0])
        self.cases["Pruned"][2]["enabled"] = False
        pruned |= {"graders": [{"kind": "ai", "criteria": "Is kind."}], "updatedAt": self.account.tick()}
        self.run("Pruned", "b")

    def tell_of_strict_and_ordinary_runs_in_turn(self):
        self.add("Strict", NAMES)
        for _ in range(3):
            self.run("Strict")
            self.run("Strict", NAMES, strict=True)
        yield

    def tell_of_two_runs_in_one_minute(self):
        suite = self.add("One minute")
        self.account.clock = self.account.clock.replace(second=0) + timedelta(minutes=1)
        for run in [self.account.start_run(suite) for _ in range(2)]:
            self.account.finish_run(run)
        yield

    def tell_of_runs_and_suites_that_are_missing(self):
        for title, tenant in (("Forgotten run", "hidden tenant"), ("Unreadable run", "hidden tenant")):
            self.add(title, tenant=tenant)
            self.run(title, "a")
        self.api.reply(f"/runs/{self.runs['Unreadable run'][0].id}/scores", 422, {"error": "Broken"})
        self.api.reply(f"/suites/{self.add('Unreadable suite')['id']}", 422, {"error": "Broken"})
        self.add("Failed")
        failed = self.account.start_run(self.suites["Failed"])
        failed.status, failed.cases = (
            "failed",
            [{"caseId": None, "name": "a", "passed": False, "error": "No credit left."}],
        )
        self.add("Stuck")
        self.run("Stuck")
        self.account.start_run(self.suites["Stuck"])
        yield

    def tell_of_a_tenant_that_is_erased(self):
        self.add("Erased", ["Secret name"], "erased tenant")
        [case] = self.cases["Erased"]
        case["graders"] = [{"kind": "ai", "criteria": "Secret criteria"}]
        self.run("Erased", ["Secret name"])
        yield
        case |= {"graders": None, "expected": {"text": "Secret."}, "updatedAt": self.account.tick()}

    def tell_of_a_step_without_a_price(self):
        self.add("Unpriced")
        [steps] = self.run("Unpriced").steps.values()
        steps.append(steps[0] | {"stepResultId": "free", "totalCost": None})
        yield

    def tell_of_long_texts(self):
        self.add("Long")
        [case], words = self.cases["Long"], "word " * 6000
        picture = {"type": "image", "image": f"data:image/png;base64,{IMAGE}"}
        case["input"] = asking([{"type": "text", "text": words}, picture, {"type": "file", "data": IMAGE}])
        case["input"]["messages"] += [{"role": "assistant", "content": "Yes."}] * 200
        case["expected"] = {"text": f"{words}before {words}"}
        self.run("Long", "a")
        yield
        case["expected"] = {"text": f"{words}after {words}"}

    def tell_of_markup_in_every_text(self):
        warnings, graders = [{"code": MARKUP, "message": MARKUP}], [{"kind": "ai", "criteria": MARKUP}]
        names = [f"case {MARKUP} {number}" for number in range(4)]
        self.add(
            MARKUP,
            names,
            f"tenant {MARKUP}",
            targetName=MARKUP,
            warnings=warnings,
            graders=graders,
            agentId="x",
        )
        case = self.cases[MARKUP][0]
        case["input"] |= {"messages": [{"role": MARKUP, "content": MARKUP}], MARKUP: {MARKUP: MARKUP}}
        self.run(MARKUP, times=3)
        self.run(MARKUP, alias=MARKUP)
        self.account.deploy(MARKUP, agent_id="x", label=MARKUP, notes=MARKUP)
        self.run(MARKUP, names, version=MARKUP)
        yield
        case["notes"] = MARKUP

    def tell_last_of_a_run_in_flight(self):
        yield
        self.account.clock = datetime.now(UTC) - timedelta(minutes=30)
        self.add("Running")
        self.run("Running")
        self.account.start_run(self.suites["Running"])
