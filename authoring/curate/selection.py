"""Narrow queries down: duplicates, the five filters, then rank and the cap.

The filters are rules for English and Chinese. In doubt, a query stays.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from authoring.curate.duplicates import find_originals, normalised
from authoring.curate.queries import DroppedQuery, Query

Filter = Literal["environment_blocked", "system_artefact", "chatter", "unbounded", "no_edit"]

_PUNCTUATION = re.compile(r"[^\w']+")
_ARTEFACT = re.compile(
    r"</?(?:system|system[-_]\w+|command-\w+|local-command-\w+|bash-\w+|task-notification"
    r"|environment_context|user_instructions|turn_aborted|ide_\w+|tool_(?:result|use)\w*)>"
    r"|\[(?:system|request interrupted|auto-?generated|系统)[^\]]*\]|【系统[^】]*】"
    r"|system(?: message| notice)?:|系统(?:消息|提示|通知):|# agents\.md instructions"
    r"|caveat: the messages below|this session is being continued|api error:"
    r"|/[a-z][\w:-]*$|/(?:compact|model|resume) |\[image[^\]]*\]$"
)
# A longer phrase comes before one that it starts with, since no match is taken back.
_CHATTER = re.compile(
    "(?:(?:good (?:morning|afternoon|evening|night|job|work)|(?:nice|great) (?:work|job)"
    "|thank you|thanks|thx|ty|cheers|(?:so|very) much|a lot|for (?:the|your) help|hi|hello|hey"
    "|there|bye|goodbye|ok|okay|k|yes|yeah|yep|no|nope|sure|please|great|good|nice|cool|perfect"
    "|awesome|excellent|fine|wow|lol|haha|hmm+|done|got it|i see|lgtm|well done|continue|go on"
    "|go ahead|keep going|proceed|try again|again|retry|never mind|sorry|now|how are you"
    "|who are you|are you there|today|(?:that |it |this )?(?:looks|sounds|works|worked)|to me"
    "|that's(?: all| it)?|see you|love it)(?![a-z']) ?"
    "|(?:你好|您好|在吗|谢谢你?|多谢|感谢|非常|辛苦|好的?|可以|行|嗯|哦|哈|对|是的|没问题|不错"
    "|很好|很棒|太棒|太好|完美|收到|明白|知道|继续|再试一次|重试|再见|你是谁|早上好|请|了|吧|啦|啊"
    ") ?)*+"
)
_UNDO = re.compile(
    r"(?:(?:no|please|ok) )*(?:undo|revert|roll ?back|roll (?:it|that) back|go back)"
    r"(?: (?:that|this|it|the|your|last|previous|changes?|edits?|please))*"
    r"|(?:不对|请| )*(?:撤销|撤回|回滚|回退|还原|改回去)"
    r"(?:到|刚才|上一[步次个版]|的|修改|改动|版本|吧)*"
)
_EVERYTHING = (
    r"(?:everything|it all|(?:the |this |my )?(?:whole|entire) "
    r"(?:app|application|site|website|project|thing|codebase))"
)
_UNBOUNDED = re.compile(
    r"(?:(?:please|just|now|can you|could you) )*(?:"
    rf"(?:improve|optimi[sz]e|redo|redesign|rewrite|rebuild|refactor|fix|polish) {_EVERYTHING}"
    r"|(?:improve|optimi[sz]e|polish) (?:it|this|(?:the|my) (?:app|site|website|project))"
    rf"|make (?:it|this|(?:the|my) (?:app|site|website)|{_EVERYTHING}) (?:better|perfect|great)"
    r"|fix (?:all|every|any)(?: of)?(?: the)? (?:bugs?|issues?|problems?)"
    r"|do (?:whatever|anything) you (?:want|like|think(?: is)?(?: best)?)|surprise me"
    r"|add (?:more|some|all(?: the)?) features|keep improving(?: it)?"
    r"|build (?:me )?(?:a clone of \w+|an? (?:\w+ )?\w+ clone|something(?: cool)?)"
    r")(?: (?:please|from scratch|completely|somehow|for me|however you (?:like|want)"
    r"|and make it (?:better|perfect)|in the app))*"
    r"|(?:请|帮我|你| )*(?:(?:全面|整体|随便)?(?:优化|改进|完善|重构|重写|重做|重新设计)(?:一下)?"
    r"(?:整个(?:项目|应用|网站|系统)|所有(?:内容|东西|代码|功能)|全部)?"
    r"|把?整个(?:项目|应用|网站|系统)都?(?:优化|重构|重写|重做|重新设计)"
    r"|修复(?:所有|全部)的? ?(?:问题|bug|错误)|随便改改?|看着办|自由发挥|做得更好)(?:一下|一遍|吧)*"
)
_QUESTION = re.compile(
    r"(?:(?:please|can you|could you) )?(?:explain|describe|summari[sz]e|tell me (?:what|how))\b"
    r"|(?:what (?:is|are|does|do)|what's|which|where (?:is|are)|how (?:does|many))\b"
    r"|(?:请|帮我)?(?:解释|介绍一下|什么是)|.{0,40}(?:是什么|什么意思|做什么的|干什么的|在哪里)$"
)
_WANTS_A_CHANGE = re.compile(
    r"\b(?:add|make|change|fix|remove|delete|set|move|replace|update|rename|put|show|hide|create"
    r"|should|wrong|broken|not|instead|then|on the page|tooltip)\b|n't\b|[改加删换修调]"
)


def filter_for(query: Query) -> Filter | None:
    """The first filter that drops the query."""
    text = normalised(query.text)
    words = _PUNCTUATION.sub(" ", text).strip()
    if query.blocked:
        return "environment_blocked"
    if _ARTEFACT.match(text):
        return "system_artefact"
    if _CHATTER.fullmatch(words) or _UNDO.fullmatch(words):
        return "chatter"
    if _UNBOUNDED.fullmatch(words):
        return "unbounded"
    if query.edited is False or (query.edited is None and _only_asks(words)):
        return "no_edit"
    return None


def only_undoes(text: str) -> bool:
    """Whether it says no more than to take back the last edit."""
    return bool(_UNDO.fullmatch(_PUNCTUATION.sub(" ", normalised(text)).strip()))


def _only_asks(words: str) -> bool:
    return bool(_QUESTION.match(words)) and not _WANTS_A_CHANGE.search(words)


_INTERACTION = re.compile(
    r"\b(?:when|whenever|click\w*|drag\w*|press\w*|toggl\w+|submit(?:s|ting)|typing)\b"
    r"|点击|拖[动拽]|按下|切换|提交后"
)
_LOGIC = re.compile(
    r"\b(?:sort\w*|filter(?:s|ed|ing)?|validat\w+|paginat\w+|persist\w*|localstorage|reload\w*"
    r"|export|import|calculat\w+|comput\w+|sync\w*|undo|upload\w*|total)\b"
    r"|排序|筛选|过滤|校验|验证|分页|保存|导[出入]|计算|同步|上传"
)
_COMPONENT = re.compile(
    r"\b(?:add|build|create|implement)\b[^.]{0,40}\b(?:page|form|modal|dialog|chart|table|menu"
    r"|tabs?|search|carousel|calendar|editor|mode|panel|list)\b"
    r"|(?:添加|增加|新增|实现|创建).{0,20}(?:页面|表单|弹窗|图表|表格|菜单|搜索|轮播|日历|模式|功能)"
)
_NEXT_PART = re.compile(r"[.;] \w|[。;]\w|\b(?:and|also|then)\b|并且?|同时|然后|另外")
_EXACT_RESULT = re.compile(
    r'"[^"]+"|“[^”]+”|「[^」]+」|(?<!\w)\'[^\']+\'|\b(?:exactly|at (?:most|least)|up to) \d'
    r"|(?:最多|至少) ?\d"
)
_TASTE = re.compile(
    r"\b(?:nicer?|better|prett(?:y|ier)|beautiful|modern|cleaner|elegant|professional|polished"
    r"|cooler|fancy|fancier|appealing|stylish|ugly|vibe)\b|好看|美观|美化|漂亮|高级|大气|太丑"
)
_PROPERTY = re.compile(
    r"\d|\b(?:colou?r|red|green|blue|black|white|gr[ae]y|yellow|orange|purple|font|bold|size"
    r"|width|height|margin|padding|spacing|border|shadow|round\w*|cent(?:er|re)\w*|align\w*"
    r"|bigger|larger|smaller|add|remove|move|hide|show)\b|色|字体|字号|[间边]距|圆角|居中|对齐|[加删]"
)


@dataclass(frozen=True, slots=True)
class Rank:
    difficulty: int
    verifiability: int
    past_failure: int

    @property
    def total(self) -> int:
        return self.difficulty + self.verifiability + self.past_failure


def past_failure(rewordings: int, rolled_back: bool) -> int:
    if rolled_back or rewordings >= 4:
        return 2
    return 1 if rewordings >= 2 else 0


def rank_by_rules(request: str, failure: int) -> Rank:
    """A plain request, such as one CSS property, has a difficulty and a verifiability of 1."""
    text = normalised(request)
    interaction, logic, component, exact = (
        bool(sign.search(text)) for sign in (_INTERACTION, _LOGIC, _COMPONENT, _EXACT_RESULT)
    )
    many_parts = len(_NEXT_PART.findall(text)) >= 2
    concrete = interaction or logic or component or exact
    only_taste = not concrete and _TASTE.search(text) and not _PROPERTY.search(text)
    return Rank(
        difficulty=1 + interaction + logic + component + many_parts,
        verifiability=0 if only_taste else 1 + exact + (interaction or logic),
        past_failure=failure,
    )


MOST_PER_CONVERSATION = 3
LEAST_RANK = 2


@dataclass(frozen=True, slots=True)
class Ranked:
    query: Query
    rank: Rank


@dataclass(frozen=True)
class Selection:
    deduplicated: int
    filtered: int
    selected: list[Ranked]
    dropped: list[DroppedQuery]


Refine = Callable[[Sequence[Ranked]], Sequence[Ranked | DroppedQuery]]


def select(queries: Sequence[Query], refine: Refine | None = None) -> Selection:
    """`queries` come earliest first. `refine` sees those that pass the rules' filters."""
    originals = find_originals([query.text for query in queries])
    failures = _past_failures(queries, originals)
    retried = _after_retries(queries, originals)
    ranked, dropped = [], []
    for position, query in enumerate(queries):
        if (original := queries[originals[position]]) is not query:
            dropped.append(
                DroppedQuery(query, "duplicate", f"Of {original.log}, {original.place}.")
            )
        elif reason := filter_for(retried.get(position, query)):
            dropped.append(DroppedQuery(query, reason))
        else:
            ranked.append(Ranked(query, rank_by_rules(query.text, failures.get(position, 0))))
    if refine:
        refined = refine(ranked)
        ranked = [each for each in refined if isinstance(each, Ranked)]
        dropped += [each for each in refined if isinstance(each, DroppedQuery)]

    taken: Counter[str] = Counter()
    chosen = set()
    # The sort is stable, so the earlier of two equal ranks wins.
    for each in sorted(ranked, key=lambda each: -each.rank.total):
        if each.rank.total < LEAST_RANK:
            dropped.append(DroppedQuery(each.query, "low_rank", f"Rank {each.rank.total}."))
        elif taken[each.query.conversation] == MOST_PER_CONVERSATION:
            dropped.append(DroppedQuery(each.query, "conversation_cap", f"Rank {each.rank.total}."))
        else:
            taken[each.query.conversation] += 1
            chosen.add(each.query)
    selected = [each for each in ranked if each.query in chosen]
    return Selection(len(set(originals)), len(ranked), selected, dropped)


def _after_retries(queries: Sequence[Query], originals: Sequence[int]) -> dict[int, Query]:
    """By position, each query that its conversation repeated, with the best of the outcomes."""
    retries: dict[int, list[Query]] = defaultdict(list)
    for position, (query, original) in enumerate(zip(queries, originals, strict=True)):
        # A failure in another conversation concerned another app, so it is not counted.
        if position != original and query.conversation == queries[original].conversation:
            retries[original].append(query)
    return {at: _with_best_outcome(queries[at], later) for at, later in retries.items()}


def _with_best_outcome(first: Query, retries: Sequence[Query]) -> Query:
    tries = [first, *retries]
    unblocked = [each for each in tries if not each.blocked]
    edited: bool | None = any(each.edited for each in tries)
    if not edited and any(each.edited is None for each in unblocked):
        edited = None
    return replace(first, edited=edited, blocked=not unblocked)


def _past_failures(queries: Sequence[Query], originals: Sequence[int]) -> dict[int, int]:
    """By the position of the query that stays, which inherits its duplicates' failures."""
    asked: set[tuple[str, int]] = set()
    rewordings: Counter[int] = Counter()
    rolled_back: set[int] = set()
    last_edit: dict[str, int] = {}
    for query, original in zip(queries, originals, strict=True):
        # Only a repeat within one conversation suggests that the request failed.
        if (query.conversation, original) in asked:
            rewordings[original] += 1
        asked.add((query.conversation, original))
        if query.rollback:
            rolled_back.add(original)
        if only_undoes(query.text):
            if query.conversation in last_edit:
                rolled_back.add(last_edit[query.conversation])
        elif query.edited or filter_for(query) is None:
            last_edit[query.conversation] = original
    return {
        at: past_failure(rewordings[at], at in rolled_back) for at in {*rewordings, *rolled_back}
    }
