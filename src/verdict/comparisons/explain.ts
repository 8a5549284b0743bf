import { hasSeveralSteps } from '../../result/build/run-result.ts'
import { type Comparison, listChanges } from '../../result/comparison.ts'
import { formatBare, formatMs } from '../../result/format.ts'
import { type ComparedMetric, isRunMetric, METRICS } from '../../result/metrics/metrics.ts'
import type { BenchmarkResult } from '../../result/types.ts'
import { median } from '../../stats/summary.ts'
import { findGrowth } from '../../steps/growth.ts'
import { profileRuns } from '../../steps/run-profile.ts'
import { failsGate } from './decide.ts'
import { pairRuns } from './pairs.ts'

/** A count or rate that moved by less than this is not offered as the cause. */
const MIN_NOTABLE_CHANGE = 0.03

/** Names the step or gap of an app that grew, and the phase of a call in which most of the change lies. */
export function explain(base: BenchmarkResult, head: BenchmarkResult, metrics: Comparison['metrics']): string | null {
  const changes = listChanges({ metrics })
  const worse = changes.filter(([metric, change]) => failsGate(metric, change)).map(([metric]) => metric)
  const typical = changes
    .filter(([metric, { verdict }]) => !isRunMetric(metric) && (worse.includes(metric) || verdict === 'improved'))
    .filter(([, { change, tolerance }]) => Math.abs(change ?? 0) > tolerance)
    .map(([metric]) => metric)
  const [before, after] = [profileRuns(base), profileRuns(head)]
  const places = before && after ? findGrowth(before, after, worse) : []
  // Phases summed over different steps do not correspond to anything that a user waits for.
  const hasOneCall = [base, head].every((result) => !hasSeveralSteps(result))
  const phase = hasOneCall && typical.length > 0 ? explainPhase(base, head, typical) : null
  return [phase, ...places].filter(Boolean).join('; ') || null
}

/**
 * Names the phase that changed most, and the count or rate behind it. `typical` lists the metrics whose median moved.
 */
function explainPhase(base: BenchmarkResult, head: BenchmarkResult, typical: ComparedMetric[]): string | null {
  const paired = (metric: ComparedMetric) => pairRuns(base, head, metric).filter((pair) => pair !== null)
  const gain = (metric: ComparedMetric) => median(paired(metric).map(([before, after]) => after - before))
  const step = (what: string, metric: ComparedMetric) => {
    const [before, after] = [0, 1].map((side) => median(paired(metric).map((pair) => pair[side] ?? null)))
    if (!before || !after || Math.abs(after / before - 1) < MIN_NOTABLE_CHANGE) return null
    return `${what} ${formatBare(metric, before)} → ${formatBare(metric, after)} ${METRICS[metric].unit}`
  }

  const beforeFirstToken = typical.every((metric) => METRICS[metric].beforeFirstToken)
  // If only server-reported metrics changed, explain them with server-reported phases.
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
  const some = sameUnit ? part.split(' ')[0] : part
  const amount = share(main) >= 1 ? 'all' : some
  const what = `${total > 0 ? 'added to' : 'saved from'} ${beforeFirstToken ? 'TTFT' : 'latency'}`
  return [main.cause, `${main.name} accounts for ${amount} of the ${whole} ${what}`].filter(Boolean).join('; ')
}
