import type { BenchmarkResult } from '../result/types.ts'
import { Session } from '../run/session.ts'
import type { Track } from '../store/recording.ts'
import { fail } from '../support/errors.ts'
import { describeValue, validate } from '../support/validate.ts'
import { Observer } from './observer.ts'
import { type ObserveOptions, observePlanOf, observeSchema } from './plan.ts'
import { replayObserved } from './replay.ts'

/** Calls `fn` `runs` times, and makes a sample of every model call that it sends through `fetch`. */
export function observe(fn: () => unknown, options: ObserveOptions = {}): Promise<BenchmarkResult> {
  const check = () => {
    if (typeof fn !== 'function')
      fail(`observe(): pass a function, as in observe(() => summarise(text)), not ${describeValue(fn)}.`)
    return observePlanOf(validate(observeSchema, options, 'observe()'))
  }
  return Session.start('observe', check, async (session, plan) => {
    if (session.source === 'replay') {
      const { tracks, keepText } = session.recorded(1)
      return replayObserved(session, fn, plan, tracks[0] as Track, keepText)
    }
    const observer = new Observer(session, fn, plan)
    session.soFar = () => observer.finish(true).result
    for (let done = 0; done < plan.warmup; done++) {
      session.progress('warm-up', done, plan.warmup)
      await observer.warmUp()
    }
    session.progress('measuring', 0, plan.runs)
    for (let run = 1; run <= plan.runs; run++) {
      for (const call of await observer.run(run)) observer.log.add(call)
      session.progress('measuring', run, plan.runs)
    }
    await observer.conclude()
    const { result, track } = observer.finish()
    session.save({ tracks: [track] })
    return result
  })
}
