"""Speech to text through OpenAI's SDK, at OpenAI or at a server such as whisper.cpp or vLLM."""

import openai

from fullpass_formats.control_characters import storable
from grading.faults import JudgeUnavailable
from grading.llm.endpoint import Endpoint, key_for
from grading.llm.openai_client import open_sdk
from grading.llm.provider_errors import NOT_A_REPLY, detail_of, fault_by_status, words_of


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
        except NOT_A_REPLY as error:
            detail = detail_of(self._endpoint, self._key, repr(error))
            raise JudgeUnavailable("The transcriber gave no transcript.", detail) from None
        except openai.APIError as error:
            status, words = getattr(error, "status_code", None), words_of(error)
            detail = detail_of(self._endpoint, self._key, words)
            raise fault_by_status("transcriber", status, words, detail) from None
