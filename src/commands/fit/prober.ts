import type { Message } from '../../protocol/dialect.ts'
import { type PromptText, readPromptText } from '../../protocol/prompt/token-estimate.ts'
import type { Caller } from '../../request/caller.ts'
import { BRIEF_TOKENS } from '../../request/driver.ts'
import type { Metrics } from '../../result/metrics/metrics.ts'
import type { Span } from '../../stats/spans.ts'
import { fail } from '../../support/errors.ts'
import { seeded, unseeded } from '../../support/random.ts'
import { writeProse } from '../../workload/prose.ts'

/** The measurements of one call made to fit a profile. */
export interface FitCall extends Pick<Metrics, 'cachedTokens' | 'loadMs'> {
  prompt: PromptText
  /** The number of leading characters that the previous prompt also had. */
  shared: number
  promptTokens: number
  outputTokens: number
  ttftMs: number
  /** Time per output token, or `null` if the answer was too short to time. */
  tokenMs: number | null
  /** From its first output to its last. */
  outputSpan: Span
}

interface Question {
  system?: string
  /** Conversation turns to send before the final user message. */
  earlier?: Message[]
  text?: string
  /** True if the previous call had the same system prompt. */
  isRepeat?: boolean
  maxTokens?: number
}

const LEAST_TIMED_TOKENS = 8

/** Makes the calls for a fit, and collects their measurements. */
export class Prober {
  readonly all: FitCall[] = []
  #caller: Caller
  #onCall: () => void
  #random = seeded(1)

  constructor(caller: Caller, onCall: () => void) {
    this.#caller = caller
    this.#onCall = onCall
  }

  /** Text that starts with random digits, so that it is not in any prompt cache, even from an earlier fit. */
  newText(bytes: number): string {
    return `${100_000 + Math.floor(900_000 * unseeded())} ${writeProse(bytes, this.#random)}`
  }

  /** Like `ask`, but returns a failure instead of throwing it. */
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
    const probe: FitCall = {
      prompt: readPromptText([undefined, input, undefined]),
      shared: isRepeat && system ? system.length + 1 : 0,
      promptTokens,
      outputTokens,
      cachedTokens,
      loadMs,
      ttftMs,
      tokenMs: clientTokPerSec && outputTokens >= LEAST_TIMED_TOKENS ? 1000 / clientTokPerSec : null,
      outputSpan: [span[0] + ttftMs, span[0] + (latencyMs ?? ttftMs)],
    }
    this.all.push(probe)
    return probe
  }

  async ask(question: Question): Promise<FitCall> {
    const outcome = await this.attempt(question)
    return 'kind' in outcome ? this.#caller.reject('A call of the fit', outcome) : outcome
  }
}
