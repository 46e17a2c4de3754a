"""The prefixes that say only who makes or hosts a model, as in openai/gpt-6-astra.

Any other prefix stays in the name, since it may tell a fine-tune from its base. Two names that are
one can be merged later, but two models under one name cannot be told apart again.
"""

import re

_MAKERS = """
    01ai ai21 alibaba allenai amazon anthropic arceeai baidu bytedance bytedanceseed cohere deepseek
    deepseekai gemini google ibm ibmgranite meta metallama microsoft minimax minimaxai mistral
    mistralai moonshot moonshotai nvidia openai qwen stepfun tencent thudm xai xiaomi zai zaiorg
    zhipu zhipuai
"""
_HOSTS = """
    azure azureai bedrock cerebras dashscope deepinfra fireworks fireworksai githubcopilot groq
    hostedvllm huggingface litellm litellmproxy lmstudio models nebius novita ollama ollamachat
    opencode openrouter sambanova together togetherai vertex vertexai vllm
"""
_PROVIDERS = frozenset((_MAKERS + _HOSTS).split())
_PREFIX = re.compile(r"([\w.-]+)[/:] ?(?=.)")


def without_provider(name: str) -> str:
    name = " ".join(name.split())
    while (prefix := _PREFIX.match(name)) and _is_provider(prefix[1]):
        rest = name[prefix.end() :]
        # In qwen:7b the word before the colon is the model.
        if not rest[0].isalpha():
            break
        name = rest
    return name


def _is_provider(prefix: str) -> bool:
    return re.sub(r"[_.-]", "", prefix).casefold() in _PROVIDERS
