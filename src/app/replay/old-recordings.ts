// What a replay does differently for an old recording. Format 1 has a function's calls but nothing about its runs.

import { chatDialect } from '../../protocol/dialects/chat.ts'
import { interactionsDialect } from '../../protocol/dialects/interactions.ts'
import { messagesDialect } from '../../protocol/dialects/messages.ts'
import { ollamaDialect } from '../../protocol/dialects/ollama.ts'
import { responsesDialect } from '../../protocol/dialects/responses.ts'
import type { RawCall } from '../../result/call.ts'
import type { Run } from '../../result/run.ts'
import type { Setup } from '../../result/setup.ts'
import type { Track } from '../../store/recording.ts'
import { isObject } from '../../support/json.ts'
import type { ModelCall } from '../capture/recognise.ts'

export const NO_RUN_TIMES = '"pace" needs the times of whole runs, which format 1 did not keep'

const FORMAT_1_DIALECTS = [ollamaDialect, chatDialect, responsesDialect, messagesDialect]

/** Format 1 recorded only calls in four dialects that named their model and went through the global fetch. */
const couldFormat1Record = ({ request, dialect, model, body }: ModelCall) =>
  request.client === 'fetch' && FORMAT_1_DIALECTS.includes(dialect) && model !== null && !isObject(body.prompt)

/** A recording without `capture` is also from before the dialects of the AI Gateway and Gemini's interactions. */
export function couldRecord({ app }: Run<RawCall>, capture: Setup['capture'], call: ModelCall): boolean {
  if (!app) return couldFormat1Record(call)
  return capture !== undefined || (call.dialect.provider !== 'ai-gateway' && call.dialect !== interactionsDialect)
}

/** When format 1 was written, the `model` option did not apply to a side of a comparison. */
export const ignoresModel = (track?: Track): boolean => Boolean(track?.label && !track.runs[0]?.app)
