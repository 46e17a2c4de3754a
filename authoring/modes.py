"""Which harnesses are known to be agentic: their model calls tools and sees the results."""

# As the board's filter spells it.
AGENTIC = "agentic"

# By Harbor's names. It also runs stand-ins and frameworks, whose mode only their user knows.
AGENTIC_IN_HARBOR = frozenset(
    {
        "claude-code",
        "cline-cli",
        "codex",
        "copilot-cli",
        "cursor-cli",
        "gemini-cli",
        "goose",
        "kimi-cli",
        "mini-swe-agent",
        "opencode",
        "openhands",
        "openhands-sdk",
        "qwen-coder",
        "swe-agent",
        "terminus",
        "terminus-1",
        "terminus-2",
    }
)
