// Tries one TCP connection while the calling thread is blocked in Atomics.wait.
import { connect } from 'node:net'
import { workerData } from 'node:worker_threads'

export interface ReachQuestion {
  host: string
  port: number
  timeoutMs: number
  /** Set to 1 if the connection succeeds, and to 2 if it fails. */
  answer: Int32Array
}

const { host, port, timeoutMs, answer }: ReachQuestion = workerData
const socket = connect({ host, port, timeout: timeoutMs, autoSelectFamily: true })

function reply(value: number): void {
  socket.destroy()
  Atomics.store(answer, 0, value)
  Atomics.notify(answer, 0)
}

// The thread exits by itself once the socket is closed.
socket.once('connect', () => reply(1))
for (const event of ['error', 'timeout']) socket.once(event, () => reply(2))
