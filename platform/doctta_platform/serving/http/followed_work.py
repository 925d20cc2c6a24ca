"""What a followed prediction does once its request has been answered."""

import asyncio
from dataclasses import dataclass, replace

from pydantic import Field

from doctta_platform.errors import UserError
from doctta_platform.inference.predictor import Input
from doctta_platform.serving.http.answering import DocumentOptions, answer, damaged
from doctta_platform.serving.http.followed_predictions import Followed, Status
from doctta_platform.serving.http.gateway import Gateway
from doctta_platform.serving.http.page_by_page import PageByPage
from doctta_platform.serving.messages import PredictRequest, Upload
from doctta_platform.serving.problems import RefusedError, busy, our_fault

_MOST_VERSIONS = 4
_MOST_SECONDS_TO_PREDICT = 120


class FollowedOptions(DocumentOptions):
    version: list[int] = Field(
        [],
        max_length=_MOST_VERSIONS,
        description="Give it again for each further version. By default the one that serves.",
    )
    precision: float | None = Field(
        None, gt=0, lt=100, description="Fill `needs_review` for this, where calibrated."
    )

    @property
    def versions(self) -> list[int | None]:
        """None is the one that serves."""
        return [*dict.fromkeys(self.version)] or [None]


@dataclass(frozen=True)
class FollowedWork:
    gateway: Gateway
    followed: Followed
    options: FollowedOptions

    async def run(self, sent: Upload | Input) -> None:
        state = self.followed.state
        try:
            state.status = await self._read_and_predict(sent)
        except Exception as error:
            state.status, state.error = "failed", self._as_refusal(error).problem()

    async def _read_and_predict(self, sent: Upload | Input) -> Status:
        followed, state = self.followed, self.followed.state
        if isinstance(sent, Upload):
            reading = PageByPage(self.gateway, followed.tenant, sent, state)
            whole, cut_short = await reading.read(followed.cancelled)
        else:
            whole, cut_short, state.pages, state.pages_read = [sent], [], 1, 1
        is_cancelled = followed.cancelled.is_set() and state.pages_read != state.pages
        if inputs := whole + cut_short:
            state.status = "predicting"
            followed.documents = [replace(one, images=()) for _, one in inputs]
            async with asyncio.timeout(_MOST_SECONDS_TO_PREDICT):
                for version in self.options.versions:
                    await self._predict(version, inputs, len(whole))
        elif not is_cancelled:
            raise UserError(state.left_out.pop(0) if state.left_out else "no page was read in time")
        return "cancelled" if is_cancelled else "incomplete" if state.left_out else "finished"

    async def _predict(self, version: int | None, inputs: list[Input], whole: int) -> None:
        """Only the first `whole` of the documents have all their pages, and may be kept."""
        followed, options, model = self.followed, self.options, self.followed.state.model
        async for served in self.gateway.versions.candidates(followed.tenant, model, version):
            predictor = served.predictor
            # They were read for one version, and another may split plain text in another way.
            own = await asyncio.to_thread(
                list, ((file, predictor.prepared(one)) for file, one in inputs)
            )
            precision = options.precision if predictor.config.calibration else None
            request = PredictRequest(served, own, options.word_order, options.draw, precision)
            is_traffic = version is None and whole == len(inputs)
            if response := await answer(self.gateway, request, is_traffic):
                if whole and not followed.results:
                    kept = replace(request, inputs=own[:whole])
                    self.gateway.keeper.offer(kept, response.results[:whole])
                followed.results[predictor.version or 0] = response.results
                followed.state.versions = list(followed.results)
                return
        raise damaged(model)

    def _as_refusal(self, error: Exception) -> RefusedError:
        match error:
            case RefusedError():
                return error
            case UserError():
                return RefusedError(422, self.gateway.without_store(str(error)))
            case TimeoutError():
                return busy(f"the model gave no answer within {_MOST_SECONDS_TO_PREDICT} s")
        return our_fault(error)
