"""Talk to language models through their makers' own SDKs, behind one small interface."""
