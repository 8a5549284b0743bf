// Real Ollama and llama-server, from PATH, on loopback ports of their own.
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, openSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

export async function launch(command, args, { env, url, ready, log }) {
  const out = openSync(log, 'a')
  // In a group of its own, so that its runners stop with it.
  const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ['ignore', out, out], detached: true })
  await once(child, 'spawn').catch(() => {
    throw new Error(`${command} is not on PATH. See docs/architecture.md, "Tests".`)
  })
  const exited = once(child, 'exit')
  const stop = async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL')
    await exited
  }
  for (let tries = 0; tries < 1800 && child.exitCode === null; tries++) {
    if (
      await fetch(url + ready).then(
        ({ ok }) => ok,
        () => false,
      )
    )
      return { url, log, stop }
    await setTimeout(100)
  }
  await stop()
  throw new Error(`${command} did not start. Its log is ${log}.`)
}

export const LONG_SYSTEM = 'always answer with care and cite the policy that applies. '.repeat(8)

/** Random weights: both daemons really run them, and they never stop before the token cap. */
export function makeModels(folder, width = 512) {
  mkdirSync(join(folder, 'gguf'), { recursive: true })
  for (const [name, layers, ...more] of [
    ['gguf/tiny', '8'],
    ['gguf/larger', '16'],
    ['embedder', '2', 'pooled'],
  ]) {
    const args = [join(folder, `${name}.gguf`), layers, '1', String(width), ...more]
    execFileSync(process.execPath, [join(import.meta.dirname, 'tiny-gguf.mjs'), ...args])
  }
}

/** More threads spin while they wait for each other, which on a small machine makes every call slow and erratic. */
const ONE_THREAD = 'PARAMETER num_thread 1'

const PLAIN = '{{ .System }} {{ .Prompt }}'
/** It opens the thinking itself, so all that the model writes is thought. */
const THINKING =
  '{{ range .Messages }}{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }} {{ end }}<think>'

/**
 * With the models tiny and larger, and on tiny's weights: persona, with a built-in system prompt; preamble, whose
 * template has that text; and thinker. embedder pools its output.
 */
export async function startOllama(folder, name = 'ollama', parameters = ONE_THREAD) {
  const host = `127.0.0.1:${await freePort()}`
  const env = { OLLAMA_HOST: host, OLLAMA_NO_CLOUD: '1', OLLAMA_MODELS: join(folder, 'models'), HOME: folder }
  const daemon = await launch('ollama', ['serve'], {
    env,
    url: `http://${host}`,
    ready: '/api/version',
    log: join(folder, `${name}.log`),
  })
  for (const [model, weights, template, extra = ''] of [
    ['tiny', 'gguf/tiny', PLAIN],
    ['larger', 'gguf/larger', PLAIN],
    ['persona', 'gguf/tiny', PLAIN, `SYSTEM ${LONG_SYSTEM}`],
    ['preamble', 'gguf/tiny', `${LONG_SYSTEM}\n${PLAIN}`],
    ['thinker', 'gguf/tiny', THINKING],
    ['embedder', 'embedder', PLAIN],
  ]) {
    const modelfile = join(folder, `${model}.Modelfile`)
    // Without a TEMPLATE, Ollama drops the system message.
    writeFileSync(
      modelfile,
      `FROM ${join(folder, `${weights}.gguf`)}\nTEMPLATE """${template}"""\n${parameters}\n${extra}\n`,
    )
    execFileSync('ollama', ['create', model, '-f', modelfile], { env: { ...process.env, ...env }, stdio: 'ignore' })
  }
  return daemon
}

export async function startLlama(folder, name, router = false, more = []) {
  const port = await freePort()
  const models = router
    ? ['--models-dir', join(folder, 'gguf')]
    : ['-m', join(folder, 'gguf/tiny.gguf'), '--alias', 'tiny']
  const args = [
    ...models,
    '--host',
    '127.0.0.1',
    '--port',
    String(port),
    '--ctx-size',
    '4096',
    '--parallel',
    '2',
    '--threads',
    '1',
    '--offline',
    ...more,
  ]
  return launch('llama-server', args, {
    env: { HOME: folder },
    url: `http://127.0.0.1:${port}`,
    ready: '/health',
    log: join(folder, `${name}.log`),
  })
}
