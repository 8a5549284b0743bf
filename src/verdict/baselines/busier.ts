// Tells a busier machine from a slower server. Time spent waiting for a CPU is not enough to tell, because a server's
// own threads can cause that wait. So other programs' CPU use must have risen too.

import type { BaselineRun } from '../../result/baseline-run.ts'
import { formatLoad, HIGH_WAIT } from '../../result/machine-load.ts'
import { METRICS, type MetricName } from '../../result/metrics/metrics.ts'
import { median } from '../../stats/summary.ts'

/** A machine is much busier when the CPU time that other programs leave has shrunk by this factor. */
const MUCH_BUSIER = 1.25

/** Counts and CPU time do not include waiting, so they are judged on a busy machine too. */
export const includesWaiting = (metric: MetricName): boolean =>
  METRICS[metric].nature !== 'amount' && !METRICS[metric].isWork

const usual = (runs: readonly BaselineRun[], reading: 'machineWait' | 'otherLoad') =>
  median(runs.map((run) => run[reading] ?? null))

/**
 * The share of the CPU that other programs left to the `earlier` runs, divided by the share left to the `later` ones.
 * It is 1 if that share did not shrink or is unknown, or if the later runs' `machineWait` is below `HIGH_WAIT`.
 */
export function findSqueeze(earlier: readonly BaselineRun[], later: readonly BaselineRun[]): number {
  const [before, after] = [usual(earlier, 'otherLoad'), usual(later, 'otherLoad')]
  if (before === null || after === null || (usual(later, 'machineWait') ?? 0) < HIGH_WAIT) return 1
  return before < after ? (1 - before) / (1 - after) : 1
}

export const isMuchBusier = (run: BaselineRun, history: readonly BaselineRun[]): boolean =>
  findSqueeze(history, [run]) >= MUCH_BUSIER

/** Describes a run's machine load and the history's usual load, if the CPU wait was high enough to slow the run. */
export function describeLoad(run: BaselineRun, history: readonly BaselineRun[]): string | undefined {
  if ((run.machineWait ?? 0) < HIGH_WAIT) return undefined
  const [wait, other] = (['machineWait', 'otherLoad'] as const).map((reading) => {
    const before = usual(history, reading)
    return before === null ? '' : ` (usually ${formatLoad(before)})`
  })
  return `work waited for a CPU ${formatLoad(run.machineWait)} of the time${wait}, and other programs used ${formatLoad(run.otherLoad)} of the CPU${other}`
}
