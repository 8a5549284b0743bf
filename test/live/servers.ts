import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { makeModels, startLlama, startOllama } from './daemons.ts'

export default async function setup({ provide }) {
  const folder = mkdtempSync(join(tmpdir(), 'budget-live-'))
  const started = []
  const stopAll = () => Promise.all(started.map(({ stop }) => stop()))
  const teardown = async () => {
    await stopAll()
    rmSync(folder, { recursive: true, force: true })
  }
  try {
    makeModels(folder, 256)
    for (const start of [
      () => startOllama(folder),
      () => startLlama(folder, 'llama'),
      () => startLlama(folder, 'router', true),
    ])
      started.push(await start())
  } catch (error) {
    // The folder stays, for the log that the error names.
    await stopAll()
    throw error
  }
  const [ollama, llama, router] = started
  provide('live', {
    folder,
    ollama: ollama.url,
    ollamaLog: ollama.log,
    llama: llama.url,
    llamaPid: llama.pid,
    router: router.url,
  })
  return teardown
}
