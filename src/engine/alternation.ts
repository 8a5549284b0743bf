import type { Run } from '../result/run.ts'
import { unseeded } from '../support/random.ts'
import type { Turn } from '../workload/workload.ts'
import type { Lane } from './lane.ts'

/** Takes rounds, with the lanes in random order, and keeps the loads and cache misses that switching lanes may cause out of them. */
export class Alternation {
  #lanes: Lane[]
  #last: Lane | undefined
  #switchReloads: boolean
  #switchEvicts: () => boolean

  constructor(lanes: Lane[], switchReloads: boolean, switchEvicts = () => false) {
    this.#switchEvicts = switchEvicts
    this.#lanes = lanes
    this.#switchReloads = switchReloads
  }

  /** `loaded` says whether the lane's last warm-up paid for a load. */
  async warmedUp(lane: Lane, loaded: boolean): Promise<void> {
    const { warmup } = lane.plan.options
    if (this.#lanes.length === 1 || warmup === 0) return
    // Only a second call in a row is surely warm, and reloads are recognised against its load time.
    if (warmup === 1 && (loaded || lane.warmLoadMs !== null)) await lane.settle()
    this.#last = lane
  }

  async #run(lane: Lane, turn: Turn<unknown>): Promise<Run> {
    const { options } = lane.plan
    if (this.#lanes.length === 1) return lane.make('run', turn)
    const switched = options.mode !== 'cold' && this.#last !== lane
    this.#last = lane
    if (switched && this.#switchEvicts()) await lane.settle(lane.plan.workload.warmUp(turn))
    else if (switched && this.#switchReloads) await lane.settle()
    const run = await lane.make('run', turn)
    if (!lane.paidLoad(run) || !switched || this.#switchReloads) return run
    // The run that paid for the load becomes this lane's warm-up, and every later switch gets one.
    this.#switchReloads = true
    lane.addUnmeasured(run)
    return lane.make('run', turn)
  }

  /** One run of each lane. False when the workload has run out. */
  async takeRound(): Promise<boolean> {
    const order = unseeded() < 0.5 ? this.#lanes : this.#lanes.toReversed()
    const runs = new Map<Lane, Run>()
    for (const lane of order) {
      const turn = await lane.plan.workload.next()
      if (!turn) return false
      runs.set(lane, await this.#run(lane, turn))
    }
    // Added together, so that an interruption leaves whole rounds.
    for (const [lane, run] of runs) lane.add(run)
    return true
  }
}
