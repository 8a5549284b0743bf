import { type Comparison, listChanges } from '../result/comparison.ts'
import { formatBare, formatMs } from '../result/format.ts'
import { type CallMetric, METRICS } from '../result/metrics.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { median } from '../stats/summary.ts'
import { failsGate } from './decide.ts'
import { pairRuns } from './pairs.ts'

/** A count or rate that moved by less than this is not offered as the cause. */
const NOTABLE = 0.03

/** Names the phase of a call in which most of the change lies, with the count or rate behind it. */
export function explain(base: BenchmarkResult, head: BenchmarkResult, metrics: Comparison['metrics']): string | null {
  const moved = listChanges({ metrics }).filter(
    ([metric, change]) => failsGate(metric, change) || change.verdict === 'improved',
  )
  const typical = moved
    .filter(([, { change, tolerance }]) => Math.abs(change ?? 0) > tolerance)
    .map(([metric]) => metric)
  if (typical.length === 0) return null

  const paired = (metric: CallMetric) => pairRuns(base, head, metric).filter((pair) => pair !== null)
  const gain = (metric: CallMetric) => median(paired(metric).map(([before, after]) => after - before))
  const step = (what: string, metric: CallMetric) => {
    const [before, after] = [0, 1].map((side) => median(paired(metric).map((pair) => pair[side] ?? null)))
    if (!before || !after || Math.abs(after / before - 1) < NOTABLE) return null
    return `${what} ${formatBare(metric, before)} → ${formatBare(metric, after)} ${METRICS[metric].unit}`
  }

  const beforeFirstToken = typical.every((metric) => METRICS[metric].beforeFirstToken)
  // A change in the server's own account is explained within that account.
  const onServer = typical.every((metric) => METRICS[metric].serverAccount)
  const latency = onServer ? gain('serverTotalMs') : (gain('latencyMs') ?? gain('serverTotalMs'))
  const ttft = gain(onServer ? 'serverTtftMs' : 'ttftMs')
  const total = beforeFirstToken ? ttft : latency
  const streaming = latency === null || ttft === null ? null : latency - ttft
  const promptCause = step('prompt', 'promptTokens')
  const phases = [
    { name: 'loading the model', ms: gain('loadMs'), cause: null },
    gain('promptEvalMs') === null
      ? { name: 'the wait for the first token', ms: ttft, cause: promptCause }
      : {
          name: 'prompt evaluation',
          ms: gain('promptEvalMs'),
          cause: promptCause ?? step('prompt rate', 'promptTokPerSec'),
        },
    { name: 'queueing and transport', ms: onServer ? null : gain('overheadMs'), cause: null },
    {
      name: 'generation',
      ms: beforeFirstToken ? null : (gain('evalMs') ?? streaming),
      cause: [step('answer', 'outputTokens'), step('speed', 'tokPerSec')].filter(Boolean).join(', '),
    },
  ]
  if (!total) return null
  const share = ({ ms }: { ms: number | null }) => (ms ?? 0) / total
  const main = phases.reduce((largest, phase) => (share(phase) > share(largest) ? phase : largest))
  if (share(main) <= 0) return null

  const whole = formatMs(Math.abs(total))
  const part = formatMs(Math.abs(main.ms ?? 0))
  const sameUnit = part.split(' ')[1] === whole.split(' ')[1]
  const amount = share(main) >= 1 ? 'all' : sameUnit ? part.split(' ')[0] : part
  const what = `${total > 0 ? 'added to' : 'saved from'} ${beforeFirstToken ? 'TTFT' : 'latency'}`
  return [main.cause, `${main.name} accounts for ${amount} of the ${whole} ${what}`].filter(Boolean).join('; ')
}
