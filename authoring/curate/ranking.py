"""Rank a request: difficulty (0 to 5), verifiability (0 to 3) and past failure (0 to 2)."""

import re
from dataclasses import dataclass

from authoring.curate.duplicates import normalised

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
