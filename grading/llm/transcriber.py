"""Speech to text through OpenAI's SDK, at OpenAI or at a server such as whisper.cpp or vLLM."""

import openai

from fullpass_formats.control_characters import storable
from grading.faults import JudgeMisconfigured, JudgeUnavailable, PlatformFault, RequestRefused
from grading.llm import provider_errors
from grading.llm.endpoint import Endpoint, key_for
from grading.llm.openai_client import open_sdk
from grading.llm.provider_errors import NOT_A_REPLY, detail_of, words_of


class Transcriber:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._key = endpoint, key_for(endpoint, "transcriber")
        self._sdk, self._headers = open_sdk(endpoint, self._key)

    def text_of(self, wav: bytes) -> str:
        try:
            transcription = self._sdk.audio.transcriptions.create(
                model=self._endpoint.name,
                # Servers tell the format by the name.
                file=("speech.wav", wav, "audio/wav"),
                # The one format that every model offers.
                response_format="json",
                extra_headers=self._headers,
            )
            return storable(transcription.text.strip())
        except (openai.APIError, *NOT_A_REPLY) as error:
            raise self._fault(getattr(error, "status_code", None), words_of(error)) from None

    def _fault(self, status: int | None, words: str) -> PlatformFault:
        detail = detail_of(self._endpoint, self._key, words)
        if provider_errors.SPENDING_CAP.search(words):
            return JudgeUnavailable("The transcriber has reached its spending cap.", detail)
        if status == 402 or provider_errors.NO_CREDIT.search(words):
            return JudgeMisconfigured("The transcriber's account has no credit left.", detail)
        if status is None or status in (408, 409, 429) or status >= 500:
            return JudgeUnavailable("The transcriber is down, or gave no transcript.", detail)
        if status in (401, 403, 404, 405) or provider_errors.BAD_SETTING.search(words):
            message = "The transcriber's key, model name or address is wrong."
            return JudgeMisconfigured(message, detail)
        return RequestRefused(f"The transcriber rejected a recording (HTTP {status}).", detail)
