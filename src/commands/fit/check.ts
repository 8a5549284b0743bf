// Checks a fit against calls that were not part of it.

import { countCached, weighTokens } from '../../protocol/prompt/token-estimate.ts'
import { formatShare } from '../../result/format.ts'
import { type MachineLoad, noticeBusyMachine } from '../../result/machine-load.ts'
import { type FitConditions, type Pace, timeOutput, timePrompt } from '../../result/server-pace.ts'
import { median } from '../../stats/summary.ts'
import { round } from './estimate.ts'
import type { FitCall, Prober } from './prober.ts'

/** The prompts' lengths, as fractions of the longest. They fall between the lengths that were fitted. */
const LENGTHS = [0.05, 0.2, 0.5]
/** Longer prompts would add minutes on a CPU. */
const MOST_TOKENS = 2200
const ANSWER_TOKENS = 32
const MAX_ERROR = 0.15

/** The twin's relative error on one call: the larger of its errors in TTFT and in latency. */
function findError(pace: Pace, { prompt, shared, promptTokens, outputTokens, ttftMs, outputSpan }: FitCall): number {
  const tokens = pace.tokens ? weighTokens(prompt, pace.tokens) : promptTokens
  const promptMs = timePrompt(pace, tokens, pace.prefixCache ? countCached(prompt, tokens, shared, pace.tokens) : 0)
  // The first token ends the TTFT.
  const twinMs = promptMs + timeOutput(pace, tokens, Math.max(0, outputTokens - 1))
  return Math.max(Math.abs(promptMs / ttftMs - 1), Math.abs(twinMs / (ttftMs + outputSpan[1] - outputSpan[0]) - 1))
}

/** Sends each of a few new prompts twice. Returns the median error of the first or the repeated calls, if larger. */
export async function checkFit(prober: Prober, pace: Pace, bytesPerToken: number): Promise<number> {
  const longest = Math.min(MOST_TOKENS, Math.max(...prober.all.map(({ promptTokens }) => promptTokens)))
  const [first, repeated]: [number[], number[]] = [[], []]
  for (const fraction of LENGTHS) {
    const question = { system: prober.newText(fraction * longest * bytesPerToken), maxTokens: ANSWER_TOKENS }
    first.push(findError(pace, await prober.ask(question)))
    repeated.push(findError(pace, await prober.ask({ ...question, isRepeat: true })))
  }
  return round(Math.max(median(first) ?? 0, median(repeated) ?? 0))
}

export function warnOfFit(error: number, load: MachineLoad | undefined): NonNullable<FitConditions['warnings']> {
  const poor = `The twin was ${formatShare(error, -1)} off on prompts that were not in the fit. Fit again while the server and its machine are idle.`
  return [
    ...(error > MAX_ERROR ? [{ code: 'poor-fit', message: poor } as const] : []),
    ...(load ? noticeBusyMachine(load) : []).map(({ message }) => ({
      code: 'busy-machine' as const,
      message: `${message} The twin imitates it as it was under that load.`,
    })),
  ]
}
