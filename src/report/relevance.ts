// Decides how much a report says about a measurement, and which of its warnings are worth reading.

import { hasSeveralSteps } from '../result/build/run-result.ts'
import { type Comparison, listChanges } from '../result/comparison.ts'
import type { Entry } from '../result/entry.ts'
import { METRICS, type MetricName } from '../result/metrics/metrics.ts'
import { isComparison, listResults } from '../result/subject.ts'
import type { BenchmarkResult } from '../result/types.ts'
import type { Notice, Warning } from '../result/warnings/codes.ts'
import { SHORT_TOKENS } from '../result/warnings/warnings.ts'

type Remark = Warning | Notice

/**
 * - `'all'`: every number.
 * - `'amounts'`: no times or rates, because no check reads them, and they come from a fake or a call snapshot failed.
 * - `'verdict'`: no numbers, because the only check is a call snapshot, and it passed.
 */
type Detail = 'all' | 'amounts' | 'verdict'

/** An app may call a fake for some steps and a real model for others. */
const isAllFake = ({ conditions, runs }: BenchmarkResult) =>
  conditions.server === 'fake daemon' && runs.every(({ timeline }) => timeline.every(({ fake }) => fake))

export function chooseDetail({ file, subject, checks }: Entry): Detail {
  // A sweep is there to show how times change, and may have a budget of its own.
  if (!subject || 'results' in subject) return 'all'
  const isOnlySnapshot = checks.length > 0 && checks.every(({ untimed }) => untimed === 'call-snapshot')
  if (isOnlySnapshot && !isComparison(subject))
    return checks.some(({ state }) => state === 'fail') ? 'amounts' : 'verdict'
  // On the command line, the numbers are what was asked for.
  if (file === null || !listResults(subject).every(isAllFake)) return 'all'
  // A comparison's own checks do not say what they read, but its metrics do.
  const readsTime = isComparison(subject)
    ? listChanges(subject).some(([metric]) => METRICS[metric].nature !== 'amount') ||
      checks.some(({ part, untimed }) => part !== undefined && !untimed)
    : checks.some(({ untimed }) => !untimed)
  return readsTime ? 'all' : 'amounts'
}

const ABOUT_TIMINGS: Remark['code'][] = [
  'saturated',
  'two-regimes',
  'reloaded',
  'not-cold',
  'queued',
  'client-busy',
  'partial-offload',
  'prompt-cached',
  'buffered-stream',
  'unstreamed-tokens',
  'short-output',
  'outside-fit',
  'no-server-cpu',
  'unsteady-cpu',
  'few-samples',
  'app-time',
  'try-server-cpu',
  'busy-machine',
]

/** A call snapshot reads the requests, and none of the statistics that these are about. */
const ABOUT_STATISTICS: Remark['code'][] = [...ABOUT_TIMINGS, 'no-token-counts', 'mixed-calls']

const HIDDEN: Record<Detail, Remark['code'][]> = { all: [], amounts: ABOUT_TIMINGS, verdict: ABOUT_STATISTICS }

const isRate = (metric: MetricName | undefined) => /^(server|client|total)?tokPerSec$/i.test(metric ?? '')

/** Whether the report shows a generation rate that a short answer distorts, or a check reads one. */
function usesShortRate(holder: BenchmarkResult | Comparison, { checks }: Entry): boolean {
  if (checks.some(({ line, history = [] }) => isRate(line?.metric) || history.some(({ metric }) => isRate(metric))))
    return true
  if (isComparison(holder)) return listChanges(holder).some(([metric, { base }]) => isRate(metric) && base !== null)
  // A benchmark always has a line for its rate, and an empty answer is why it may be missing.
  if (holder.runs.length === 0) return true
  const rated = holder.samples.filter(({ tokPerSec }) => tokPerSec !== null)
  return rated.some(({ outputTokens }) => !hasSeveralSteps(holder) || (outputTokens ?? 0) < SHORT_TOKENS)
}

const AGAINST_LONGER_ANSWERS = /by (its|their) latency|filled the context/

/** Each piece of advice is dropped when another warning advises the opposite. */
const OVERRULED = [
  { advice: ' Ask for a longer answer.', by: AGAINST_LONGER_ANSWERS },
  { advice: '; a longer answer may still give a rate', by: AGAINST_LONGER_ANSWERS },
  { advice: 'a shorter context or ', by: /Use a longer context/ },
]

/** The warnings, and then the notices, that bear on what the entry shows or judges. */
export function listRelevantRemarks(holder: BenchmarkResult | Comparison, entry: Entry): Remark[] {
  const hidden = [...HIDDEN[chooseDetail(entry)], ...(usesShortRate(holder, entry) ? [] : ['short-output'])]
  const remarks = [...holder.warnings, ...holder.notices].filter(({ code }) => !hidden.includes(code))
  const overruled = OVERRULED.filter(({ by }) => remarks.some(({ message }) => by.test(message)))
  return remarks.map((remark) => ({
    ...remark,
    message: overruled.reduce((message, { advice }) => message.replace(advice, ''), remark.message),
  }))
}
