// Starting a timing thread costs half a second of CPU, some of it during the first calls. So idle threads are reused.

import { setUnrefTimeout } from '../clock.ts'
import type { Methods } from './rpc.ts'
import { startThread, type Thread } from './thread.ts'

const SPARE_FOR_MS = 2000

const spares = new Map<string, { thread: Thread<Methods>; cancelStop(): void }>()

/** A thread copies the environment when it starts, and Node reads some TLS settings from it. */
const keyFor = (name: string) => `${name} ${JSON.stringify(process.env)}`

export interface Borrowed<M extends Methods> extends Pick<Thread<M>, 'call'> {
  /** Resets the thread with `tidy` and keeps it briefly for reuse. A busy thread is stopped instead. */
  giveBack(tidy: () => Promise<unknown>): Promise<void>
}

function keep(key: string, thread: Thread<Methods>): void {
  thread.holdProcess(false)
  const cancelStop = setUnrefTimeout(SPARE_FOR_MS, () => {
    spares.delete(key)
    void thread.stop()
  })
  spares.set(key, { thread, cancelStop })
}

export function borrowThread<M extends Methods>(name: string): Borrowed<M> {
  const key = keyFor(name)
  const spare = spares.get(key)
  spares.delete(key)
  spare?.cancelStop()
  const thread = spare?.thread.isIdle() ? (spare.thread as Thread<M>) : startThread<M>(name)
  thread.holdProcess(true)
  return {
    call: thread.call,
    async giveBack(tidy) {
      const isClean = thread.isIdle() && (await tidy().then(thread.isIdle, () => false))
      if (isClean && !spares.has(key)) keep(key, thread as Thread<Methods>)
      else await thread.stop()
    },
  }
}
