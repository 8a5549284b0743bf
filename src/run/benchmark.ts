import { type Endpoint, resolveEndpoint } from '../providers/endpoint.ts'
import { PROVIDERS } from '../providers/index.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { changedFields } from '../store/fingerprint.ts'
import type { Track } from '../store/recording.ts'
import { exponential, seeded } from '../support/random.ts'
import { replayTrack } from './log.ts'
import { ModelUnderTest } from './model-under-test.ts'
import type { BenchmarkOptions } from './options.ts'
import { type Plan, planOf, requestOf } from './plan.ts'
import { Session } from './session.ts'

/** Time for the first open-loop calls to reach the worker before they are due. */
const SCHEDULE_LEAD_MS = 50

/**
 * Calls a model and returns what was measured. It rejects on a set-up fault: a bad option, no server, an unknown model,
 * a refused key. A measured call that fails is data, in `errors`.
 */
export function benchmark(options: BenchmarkOptions): Promise<BenchmarkResult> {
  return Session.start(
    'benchmark',
    () => planOf(options, 'benchmark()'),
    async (session, plan) => {
      if (session.source === 'replay') return replayPlan(session, plan, session.recorded(1).tracks[0] as Track)
      const endpoint = endpointOf(plan)
      const model = await connectInTurn(session, plan, endpoint)
      session.soFar = () => model.finish(true).result
      await runPlan(session, plan, model, (done) => session.progress('measuring', done, plan.runs))
      const { result, track } = model.finish()
      session.save({ tracks: [track] })
      return result
    },
  )
}

export const endpointOf = (plan: Plan): Endpoint => resolveEndpoint(PROVIDERS[plan.provider], plan)

/** The probes come first, so that a set-up fault does not wait for its turn to be reported. */
export async function connectInTurn(session: Session, plan: Plan, endpoint: Endpoint): Promise<ModelUnderTest> {
  const model = await ModelUnderTest.connect(session, plan, endpoint)
  await session.takeTurn(endpoint.lockName)
  return model
}

export function replayPlan(session: Session, plan: Plan, track: Track): BenchmarkResult {
  const changes = changedFields(track.request, requestOf(plan))
  return changes.length > 0 ? session.mismatch(changes) : replayTrack(track, plan)
}

/** Calls `work` with 1 to `total`, on `streams` streams that each start their next when their last has ended. */
async function inStreams(total: number, streams: number, work: (n: number) => Promise<unknown>): Promise<void> {
  let started = 0
  const stream = async () => {
    while (started < total) await work(++started)
  }
  await Promise.all(Array.from({ length: Math.min(streams, total) }, stream))
}

/** Warms up on every stream, and only then measures. */
export async function runPlan(
  session: Session,
  plan: Plan,
  model: ModelUnderTest,
  onRun: (done: number) => void,
): Promise<void> {
  const { runs, warmup, concurrency, rate } = plan
  if (warmup > 0) session.progress('warm-up', 0, warmup)
  await inStreams(warmup, rate ? 1 : concurrency, () => model.warmUp())
  if (warmup > 0) await model.identify()

  const random = seeded(plan.seed ?? 0)
  let dueMs = rate ? (await session.wire.now()) + SCHEDULE_LEAD_MS : undefined
  onRun(0)
  await inStreams(runs, concurrency, async (run) => {
    if (rate && dueMs && run > 1) dueMs += (exponential(random) * 1000) / rate
    model.log.add(await model.take({ run, dueMs }))
    onRun(model.log.calls.length)
  })
  await model.conclude()
}
