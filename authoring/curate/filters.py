"""The five filters, as rules for English and Chinese. In doubt, a query stays."""

import re
from typing import Literal

from authoring.curate.duplicates import normalised
from authoring.curate.queries import Query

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
