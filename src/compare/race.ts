import { Observer } from '../observe/observer.ts'
import { endpointOf } from '../run/benchmark.ts'
import type { CallLog, Measured, Taken } from '../run/log.ts'
import { ModelUnderTest } from '../run/model-under-test.ts'
import type { Session } from '../run/session.ts'
import { unseeded } from '../support/random.ts'
import type { SidePlan, Sides } from './sides.ts'

/** One side of a comparison: a request, or an app's function. */
interface Runner {
  log: CallLog
  warmUp(): Promise<unknown>
  /** Brings the side's model back without a sample. */
  settle(): Promise<void>
  run(n: number): Promise<Taken[]>
  conclude(): Promise<void>
  finish(partial?: boolean): Measured
}

interface Side {
  runner: Runner
  warmup: number
  warm: boolean
}

async function connect(session: Session, { plan, fn }: SidePlan): Promise<Side> {
  const runner = fn ? new Observer(session, fn, plan) : await ModelUnderTest.connect(session, plan, endpointOf(plan))
  return { runner, warmup: plan.warmup, warm: fn !== undefined || plan.mode === 'warm' }
}

/** Takes pairs of runs in random order, and keeps the loads that switching sides may cause out of them. */
export class Race {
  pairs = 0
  #sides: [Side, Side]
  #last: Side | undefined
  #switchReloads: boolean

  static async start(session: Session, { base, head, changed }: Sides): Promise<Race> {
    const sides: [Side, Side] = [await connect(session, base), await connect(session, head)]
    await session.takeTurn(...[base, head].flatMap(({ plan, fn }) => (fn ? [] : endpointOf(plan).lockName)))
    // These reload an Ollama model while it stays listed, and a quick reload could pass for a slow warm call.
    const race = new Race(
      sides,
      changed.some((option) =>
        /^(contextLength|body\.options\.(num_(ctx|gpu|thread|batch)|use_mmap|main_gpu))$/.test(option),
      ),
    )
    session.progress('warm-up', 0, 2)
    for (const side of sides) await race.#warmUp(side)
    return race
  }

  private constructor(sides: [Side, Side], switchReloads: boolean) {
    this.#sides = sides
    this.#switchReloads = switchReloads
  }

  async #warmUp(side: Side): Promise<void> {
    const { runner, warmup } = side
    let loaded: unknown
    for (let i = 0; i < warmup; i++) loaded = await runner.warmUp()
    // Only a second call in a row is surely warm, and reloads are recognised against its load time.
    if (warmup === 1 && (loaded || runner.log.warmLoadMs !== null)) await runner.settle()
    if (warmup > 0) this.#last = side
  }

  async #run(side: Side, n: number): Promise<Taken[]> {
    const { runner, warm } = side
    const switched = warm && this.#last !== side
    this.#last = side
    if (switched && this.#switchReloads) await runner.settle()
    const calls = await runner.run(n)
    const loaded = calls.filter((call) => runner.log.paidLoad(call)).length > 0
    if (!loaded || !switched || this.#switchReloads) return calls
    // The run that paid for the load becomes this side's warm-up, and every later switch gets one.
    this.#switchReloads = true
    for (const call of calls) runner.log.add({ ...call, raw: { ...call.raw, unmeasured: true } })
    return runner.run(n)
  }

  async takePair(): Promise<void> {
    const order = unseeded() < 0.5 ? this.#sides : this.#sides.toReversed()
    const runs = []
    for (const side of order) runs.push({ log: side.runner.log, calls: await this.#run(side, this.pairs + 1) })
    // Logged together, so that an interruption leaves whole pairs.
    for (const { log, calls } of runs) for (const call of calls) log.add(call)
    this.pairs++
  }

  /** The most runs that have failed on either side. */
  get failedRuns(): number {
    return Math.max(
      ...this.#sides.map(
        ({ runner }) => new Set(runner.log.calls.flatMap(({ run, failure }) => (failure ? run : []))).size,
      ),
    )
  }

  async conclude(): Promise<void> {
    for (const { runner } of this.#sides) await runner.conclude()
  }

  measured(partial = false): [base: Measured, head: Measured] {
    return [this.#sides[0].runner.finish(partial), this.#sides[1].runner.finish(partial)]
  }
}
