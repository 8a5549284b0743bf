import { fork } from 'node:child_process'
import { once } from 'node:events'
import { thisMachine } from '../src/meters/hardware.ts'
import { median as medianOrNull } from '../src/stats/summary.ts'

/** NaN for no values, which meets no target. */
export const median = (values) => medianOrNull(values) ?? Number.NaN

/** When each chunk of a sample arrived. */
export function arrivalsOf({ ttftMs, gapsMs }) {
  let atMs = ttftMs
  return [0, ...gapsMs].map((gap) => (atMs += gap))
}

/** Prints a Markdown table, as the docs hold it. */
export function table(title, rows) {
  const [heading, ...body] = rows
  const line = (cells) => `| ${cells.join(' | ')} |`
  console.log(`\n${title}\n\n${[heading, heading.map(() => '---'), ...body].map(line).join('\n')}`)
}

export const machine = () => console.log(`${thisMachine()}; Node ${process.version}`)

/** A target's cell. A miss also sets the exit code. */
export function verdict(met) {
  if (!met) process.exitCode = 1
  return met ? 'met' : 'MISSED'
}

/** Starts server.ts in a process of its own. `truths()` gives what it wrote since the last time, and when. */
export async function startServer(settings) {
  const child = fork(new URL('./server.ts', import.meta.url), [JSON.stringify(settings)])
  const [port] = await once(child, 'message')
  const truths = async () => {
    child.send('truths')
    return (await once(child, 'message'))[0]
  }
  const stop = async () => {
    child.kill('SIGKILL')
    await once(child, 'exit')
  }
  return { port, url: `http://127.0.0.1:${port}`, truths, stop }
}
