import type { Answer } from '../../protocol/answer.ts'
import type { Exchange } from '../../protocol/exchange.ts'
import { layOutPrompt } from '../../protocol/prompt/prompt-text.ts'
import type { Span } from '../../stats/spans.ts'
import type { RequestedCall } from '../../steps/shape-builder.ts'
import type { CallOrder } from '../../steps/step-order.ts'
import type { ModelCall } from './recognise.ts'

export const describeAsked = ({ dialect, model, body, streamed }: ModelCall, order: CallOrder): RequestedCall => ({
  ...order,
  kind: dialect.kind,
  model,
  maxTokens: dialect.settings(body).maxTokens,
  streamed,
  parts: layOutPrompt(dialect.prompt(body)),
})

/** The time from a call's start until the app had all of its output. */
export const spanToAnswer = ({ startMs, endMs, reads }: Exchange, answer: Answer | undefined): Span => [
  startMs,
  startMs + (answer?.outputs.at(-1)?.atMs ?? reads.at(-1)?.[0] ?? endMs),
]
