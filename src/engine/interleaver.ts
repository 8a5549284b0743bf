import type { Run } from '../result/run.ts'
import { sum } from '../stats/summary.ts'
import { unseeded } from '../support/random.ts'
import { repeatConcurrently } from '../support/repeat-concurrently.ts'
import type { ScheduledRun } from '../workload/workload.ts'
import type { ProgressTracker } from './progress-tracker.ts'
import type { Series } from './series.ts'

/**
 * Runs each series once per round, in random order. Switching series can reload the model or evict a cached prompt, so
 * an unmeasured run absorbs that cost.
 */
export class Interleaver {
  #allSeries: Series[]
  #last: Series | undefined
  #switchReloads: boolean
  #switchEvicts: () => boolean

  constructor(allSeries: Series[], switchReloads: boolean, switchEvicts = () => false) {
    this.#switchEvicts = switchEvicts
    this.#allSeries = allSeries
    this.#switchReloads = switchReloads
  }

  async warmUp(streams: number, progress: ProgressTracker): Promise<void> {
    const total = sum(this.#allSeries.map(({ plan }) => plan.options.warmup))
    let done = 0
    if (total > 0) progress.report('warm-up', done, total)
    for (const series of this.#allSeries) {
      const { warmup } = series.plan.options
      let left = warmup
      let loaded = false
      await repeatConcurrently(streams, async () => {
        if (left-- <= 0) return false
        loaded = series.addUnmeasured(await series.make('warmUp'))
        if (++done < total) progress.report('warm-up', done, total)
        return true
      })
      if (this.#allSeries.length === 1 || warmup === 0) continue
      // A reload is detected by comparing with a warm load time, and only a second call in a row is sure to be warm.
      if (warmup === 1 && (loaded || series.warmLoadMs !== null)) await series.settle()
      this.#last = series
    }
  }

  async #run(series: Series, scheduled: ScheduledRun<unknown>): Promise<Run> {
    const { options } = series.plan
    if (this.#allSeries.length === 1) return series.make('run', scheduled)
    const switched = options.mode !== 'cold' && this.#last !== series
    this.#last = series
    if (switched && this.#switchEvicts()) await series.settle(series.plan.workload.warmUp(scheduled))
    else if (switched && this.#switchReloads) await series.settle()
    const run = await series.make('run', scheduled)
    if (!series.paidLoad(run) || !switched || this.#switchReloads) return run
    // The run that reloaded the model is not measured, and from now on every switch starts with a warm-up.
    this.#switchReloads = true
    series.addUnmeasured(run)
    return series.make('run', scheduled)
  }

  /** Makes one run of each series. Returns false when the workload has run out. */
  async takeRound(): Promise<boolean> {
    const order: Series[] = []
    for (const series of this.#allSeries) order.splice(Math.floor(unseeded() * (order.length + 1)), 0, series)
    const runs = new Map<Series, Run>()
    for (const series of order) {
      const scheduled = await series.plan.workload.next()
      if (!scheduled) return false
      runs.set(series, await this.#run(series, scheduled))
    }
    // The runs are added together, so that an interrupted measurement has only complete rounds.
    for (const [series, run] of runs) series.add(run)
    return true
  }
}
