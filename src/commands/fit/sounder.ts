import type { Message } from '../../protocol/dialect.ts'
import { type PromptText, readPromptText } from '../../protocol/prompt/token-estimate.ts'
import type { Caller } from '../../request/caller.ts'
import type { Metrics } from '../../result/metrics/metrics.ts'
import type { Span } from '../../stats/spans.ts'
import { fail } from '../../support/errors.ts'
import { seeded, unseeded } from '../../support/random.ts'
import { writeProse } from '../../workload/prose.ts'

/** One call of a fit. */
export interface Sounding extends Pick<Metrics, 'cachedTokens' | 'loadMs'> {
  prompt: PromptText
  /** How many of its first characters were sent just before. */
  shared: number
  promptTokens: number
  outputTokens: number
  ttftMs: number
  /** `null` for an answer that was too short to tell. */
  tokenMs: number | null
  /** From its first output to its last. */
  flowing: Span
}

interface Question {
  system?: string
  /** The turns before the last. */
  earlier?: Message[]
  text?: string
  /** The system prompt was that of the call before. */
  isRepeat?: boolean
  maxTokens?: number
}

/** The least that every API accepts. */
export const BRIEF_TOKENS = 16
const LEAST_TIMED_TOKENS = 8

/** Makes the calls of a fit, and keeps what each shows. */
export class Sounder {
  readonly all: Sounding[] = []
  #caller: Caller
  #onCall: () => void
  #random = seeded(1)

  constructor(caller: Caller, onCall: () => void) {
    this.#caller = caller
    this.#onCall = onCall
  }

  /** It opens with digits of its own, so no cache has it, even from an earlier fit. */
  newText(bytes: number): string {
    return `${100_000 + Math.floor(900_000 * unseeded())} ${writeProse(bytes, this.#random)}`
  }

  /** A failure is given as its message, for the caller to judge. */
  async attempt({ system, earlier = [], text = this.newText(30), isRepeat, maxTokens = BRIEF_TOKENS }: Question) {
    const user = { role: 'user', content: `${text}\nTell a long story about this.` }
    const input = [...(system ? [{ role: 'system', content: system }] : []), ...earlier, user]
    const { metrics, failure, span } = await this.#caller.call({ input, maxTokens, isWarmUp: false, listed: null })
    this.#onCall()
    if (!metrics) return failure ?? fail('A call has neither metrics nor a failure.')
    const { promptTokens, outputTokens, clientTtftMs, latencyMs, clientTokPerSec, cachedTokens, loadMs } = metrics
    if (promptTokens === null || outputTokens === null)
      return fail(
        'fitProfile(): the server sent no token counts, and a profile is in tokens. Fit it on a route that has them.',
      )
    if (!span) return fail('fitProfile(): this is a fake daemon at a speed other than 1, so it has no pace to fit.')
    const ttftMs = clientTtftMs ?? metrics.wallMs ?? 0
    const sounding: Sounding = {
      prompt: readPromptText([undefined, input, undefined]),
      shared: isRepeat && system ? system.length + 1 : 0,
      promptTokens,
      outputTokens,
      cachedTokens,
      loadMs,
      ttftMs,
      tokenMs: clientTokPerSec && outputTokens >= LEAST_TIMED_TOKENS ? 1000 / clientTokPerSec : null,
      flowing: [span[0] + ttftMs, span[0] + (latencyMs ?? ttftMs)],
    }
    this.all.push(sounding)
    return sounding
  }

  async ask(question: Question): Promise<Sounding> {
    const outcome = await this.attempt(question)
    return 'kind' in outcome ? this.#caller.reject('A call of the fit', outcome) : outcome
  }
}
