// A new timing thread costs half a second of CPU, part of it beside the first calls. So the next measurement gets the last one's.

import { ifStillRunning } from '../clock.ts'
import { type Methods, startThread, type Thread } from './thread.ts'

const SPARE_FOR_MS = 2000

interface Spare {
  thread: Thread<Methods>
  cancelStop(): void
}

const spares = new Map<string, Spare>()

/** A thread has a copy of the environment, which some of Node's TLS settings are read from. */
const keyFor = (name: string) => `${name} ${JSON.stringify(process.env)}`

export interface Borrowed<M extends Methods> extends Pick<Thread<M>, 'call'> {
  /** Stops the thread if a call is under way. Otherwise `tidy` must leave it as new, and it is kept for a while. */
  giveBack(tidy: () => Promise<unknown>): Promise<void>
}

function keep(key: string, thread: Thread<Methods>): void {
  thread.holdProcess(false)
  const cancelStop = ifStillRunning(SPARE_FOR_MS, () => {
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
