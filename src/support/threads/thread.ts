import { parentPort, Worker } from 'node:worker_threads'
import { setUnrefTimeout } from '../clock.ts'
import { distFile } from '../dist-file.ts'
import { fail, InferenceBudgetError, messageOf } from '../errors.ts'
import { connectRpc, type Methods, type Rpc } from './rpc.ts'

/** A worker thread whose methods are called like asynchronous functions. */
export interface Thread<M extends Methods> extends Omit<Rpc<M>, 'close'> {
  /** Whether the thread keeps the process from exiting, which is the default. */
  holdProcess(holds: boolean): void
  /** Has the thread close its sockets and exit. Calls in progress reject. */
  stop(): Promise<void>
}

/** Asks a worker to exit. Terminating it while it parses an HTTP message can abort the whole process. */
const STOP = 'stop'

/** A worker that has not exited after this long is stuck, and is terminated. */
const STOP_TIMEOUT_MS = 5000

/** A quarter of the default, which would only add to the memory that a long measurement uses. */
const resourceLimits = { maxYoungGenerationSizeMb: 12 }

/** Starts a built worker. It inherits no Node flags, because loaders could slow it or patch its sockets. */
export const spawnWorker = (name: string, workerData?: unknown): Worker =>
  new Worker(distFile(`${name}.mjs`), {
    workerData,
    resourceLimits,
    execArgv: [],
    env: { ...process.env, NODE_OPTIONS: '' },
  })

export function startThread<M extends Methods>(name: string): Thread<M> {
  const worker = spawnWorker(name)
  const { call, isIdle, close } = connectRpc<M>(worker)
  let hasExited = false
  const markStopped = () => close(new InferenceBudgetError(`The ${name} has stopped.`))
  worker.on('error', (cause) => close(new InferenceBudgetError(`The ${name} failed: ${messageOf(cause)}`, { cause })))
  worker.on('exit', () => {
    hasExited = true
    markStopped()
  })
  return {
    call,
    isIdle,
    holdProcess: (holds) => (holds ? worker.ref() : worker.unref()),
    async stop() {
      if (hasExited) return
      // Without this, the process could exit before the promise settles.
      worker.ref()
      markStopped()
      worker.postMessage(STOP)
      const cancel = setUnrefTimeout(STOP_TIMEOUT_MS, () => worker.terminate())
      await new Promise((resolve) => worker.once('exit', resolve))
      cancel()
    },
  }
}

/** The worker's side of `startThread`. `closeSockets` must close every server and socket that the worker has open. */
export function serveMethods(methods: Methods, closeSockets?: () => Promise<unknown>): void {
  const port = parentPort ?? fail('This file runs only as a worker thread.')
  connectRpc(port, methods)
  port.on('message', async (message) => {
    if (message !== STOP) return
    await closeSockets?.()
    process.exit()
  })
}
