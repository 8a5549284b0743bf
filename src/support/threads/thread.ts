import { parentPort, Worker } from 'node:worker_threads'
import { distFile } from '../dist-file.ts'
import { fail, InferenceBudgetError, messageOf } from '../errors.ts'
import { connectRpc, type Methods, type Rpc } from './rpc.ts'

/** A worker thread whose methods are called like asynchronous functions. */
export interface Thread<M extends Methods> extends Omit<Rpc<M>, 'close'> {
  /** Whether the thread keeps the process from exiting, which is the default. */
  holdProcess(holds: boolean): void
  /** Terminates the thread, with its sockets and timers. Calls in progress reject. */
  stop(): Promise<void>
}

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
  worker.on('error', (cause) => close(new InferenceBudgetError(`The ${name} failed: ${messageOf(cause)}`, { cause })))
  worker.on('exit', () => close(new InferenceBudgetError(`The ${name} has stopped.`)))
  return {
    call,
    isIdle,
    holdProcess: (holds) => (holds ? worker.ref() : worker.unref()),
    async stop() {
      // Without this, the process could exit before the promise settles.
      worker.ref()
      await worker.terminate()
    },
  }
}

/** The worker's side of `startThread`. */
export function serveMethods(methods: Methods): void {
  connectRpc(parentPort ?? fail('This file runs only as a worker thread.'), methods)
}
