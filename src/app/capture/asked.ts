import { type Answer, joinAnswer } from '../../protocol/answer.ts'
import type { Exchange } from '../../protocol/exchange.ts'
import { layOutPrompt } from '../../protocol/prompt/prompt-text.ts'
import type { CallRole } from '../../result/call.ts'
import type { Span } from '../../stats/spans.ts'
import type { RequestedCall } from '../../steps/requested-call.ts'
import type { ModelCall } from './recognise.ts'

type ObservedFacts = Omit<
  RequestedCall,
  'step' | 'kind' | 'model' | 'maxTokens' | 'streamed' | 'parts' | 'request' | 'answer' | 'wasted'
>

export const describeAsked = (
  { dialect, model, body, streamed, request }: ModelCall,
  role: CallRole | undefined,
  answer: Answer | undefined,
  facts: ObservedFacts,
): RequestedCall => ({
  ...facts,
  step: role?.step ?? '',
  kind: dialect.kind,
  model,
  maxTokens: dialect.settings(body).maxTokens,
  streamed,
  parts: layOutPrompt(dialect.prompt(body)),
  request: { dialect, body, headers: request.headers },
  answer: answer && joinAnswer(answer),
  wasted: answer ? (role?.superseded ? 'superseded' : undefined) : 'failed',
})

/** An answer that is over in less time, or fewer reads, can end before even a prompt app aborts it. */
const MIN_ABORTABLE = { ms: 20, reads: 5 }

/** Whether the app closed a call before its answer had ended. `undefined` if the app may have had no chance to. */
export function wasAborted(
  { abandoned, streamed, reads, lagMs }: Exchange,
  answer: Answer | undefined,
): boolean | undefined {
  if (abandoned && !answer?.done) return true
  const flowingMs = (reads.at(-1)?.[0] ?? 0) - (reads[0]?.[0] ?? 0)
  const hadTime = reads.length >= MIN_ABORTABLE.reads && flowingMs >= Math.max(MIN_ABORTABLE.ms, 2 * lagMs)
  return !streamed || hadTime ? false : undefined
}

/** The time from a call's start until the app had all of its output. */
export const spanToAnswer = ({ startMs, endMs, reads }: Exchange, answer: Answer | undefined): Span => [
  startMs,
  startMs + (answer?.outputs.at(-1)?.atMs ?? reads.at(-1)?.[0] ?? endMs),
]
