import { sum } from '../../stats/summary.ts'
import { count } from '../../support/text.ts'
import { formatShort } from '../format.ts'
import type { BenchmarkResult, Sample } from '../types.ts'
import { describeShortTestPeriod } from './backlog.ts'
import type { Notice } from './codes.ts'

const LENGTHS = {
  prompt: { asked: 'askedPromptTokens', got: 'promptTokens' },
  output: { asked: 'askedOutputTokens', got: 'outputTokens' },
} as const

/** The mean requested and actual length, over the calls that have both. */
export function compareLengths(samples: readonly Sample[], part: keyof typeof LENGTHS) {
  const { asked, got } = LENGTHS[part]
  const having = samples.filter((sample) => sample[asked] !== null && sample[got] !== null)
  const mean = (field: typeof asked | typeof got) => sum(having.map((sample) => sample[field] ?? 0)) / having.length
  return having.length > 0 ? { asked: mean(asked), got: mean(got), calls: having.length } : undefined
}

const LENGTH_TOLERANCE = { prompt: 0.03, output: 0.1 }

function describeMiss(samples: readonly Sample[], part: keyof typeof LENGTHS): string | undefined {
  const lengths = compareLengths(samples, part)
  if (!lengths || Math.abs(lengths.got / lengths.asked - 1) <= LENGTH_TOLERANCE[part]) return undefined
  const { asked, got, calls } = lengths
  const fact = `Over ${count(calls, 'call')}, the ${part} had ${formatShort(got)} tokens on average, for ${formatShort(asked)} asked.`
  if (part === 'output') return `${fact} The model stopped early, or "maxTokens" cut it, so the load was lighter.`
  return `${fact} ${got > asked ? 'The template and the system prompt are part of it.' : 'The server may have cut it to its context.'}`
}

export function noticeLoad(result: Pick<BenchmarkResult, 'conditions' | 'samples' | 'errors'>): Notice[] {
  const { conditions, samples } = result
  // A dataset's output length is only a limit, so check only workloads that also set the prompt length.
  const sized = samples.some(({ askedPromptTokens }) => askedPromptTokens !== null) ? samples : []
  const misses = [describeMiss(sized, 'prompt'), describeMiss(sized, 'output')].filter((miss) => miss !== undefined)
  const isWhole = conditions.rate !== null && !/^\d/.test(conditions.shard ?? '')
  const short = isWhole && describeShortTestPeriod(result)
  return [
    ...(short ? [{ code: 'short-load', message: short } as const] : []),
    ...misses.map((message) => ({ code: 'off-length', message }) as const),
  ]
}
