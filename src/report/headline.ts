import { formatMetric, formatShare } from '../result/format.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { asResult } from '../store/given.ts'
import { describeConditions } from './conditions.ts'

/**
 * Summarises a result in one sentence, including its conditions.
 *
 * @example console.log(headline(await benchmark({ model: 'qwen2.5:7b', prompt: 'Explain recursion.' })))
 */
export function headline(result: BenchmarkResult): string {
  const checked = asResult(result, 'headline()')
  const { stats, conditions } = checked
  const { tokPerSec, ttftMs, latencyMs } = stats
  const { timedBy } = conditions
  const [[model, ...what] = [], how = []] = describeConditions(checked)
  const numbers = [
    tokPerSec &&
      `median ${formatMetric('tokPerSec', tokPerSec.median)} (spread ${formatShare(tokPerSec.spread, -1)}, timed by the ${timedBy.tokPerSec})`,
    ttftMs && `median TTFT ${formatMetric('ttftMs', ttftMs.median)} (timed by the ${timedBy.ttftMs})`,
    !tokPerSec && latencyMs && `median latency ${formatMetric('latencyMs', latencyMs.median)}`,
  ].filter(Boolean)
  return `${model}: ${numbers.join(' and ') || 'no speed was measured'} over ${[...how, ...what].join('; ')}.`
}
