// Other benchmark tools, run when they are on PATH. Each gives the TTFTs that it reports, in ms.
import { execFile } from 'node:child_process'
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { homedir, tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'

// They run offline, with a tokenizer from the Hugging Face cache. AIPerf takes its name, and the others its folder.
const tokenizer = process.env.BENCH_TOKENIZER
const cache = process.env.HF_HUB_CACHE ?? join(homedir(), '.cache/huggingface/hub')
function tokenizerFolder() {
  const repository = join(cache, `models--${tokenizer.replace('/', '--')}`)
  return join(repository, 'snapshots', readFileSync(join(repository, 'refs/main'), 'utf8').trim())
}

/** A command line's arguments. Each value is one, whatever it holds. */
const words = (parts, ...values) =>
  parts.flatMap((part, i) => [...part.split(/\s+/).filter(Boolean), ...values.slice(i, i + 1)])
const lines = (path) =>
  readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))

const PEERS = {
  GuideLLM: {
    program: 'guidellm',
    args({ url }, streams, runs, folder) {
      writeFileSync(join(folder, 'prompts.txt'), 'Hi\n'.repeat(runs + streams))
      return words`run --backend ${`kind=openai_http,target=${url},model=truth`} --profile ${`kind=concurrent,streams=${streams}`}
        --constraint ${`kind=max_requests,count=${runs + streams}`} --tokenizer ${`kind=hf_auto,model=${tokenizerFolder()}`}
        --data kind=text_file,path=prompts.txt --output kind=json,path=out.json --disable-console`
    },
    read: (folder) =>
      lines(join(folder, 'out.json'))[0]
        .benchmarks[0].requests.successful.sort((a, b) => a.request_start_time - b.request_start_time)
        .map((request) => request.time_to_first_token_ms),
  },
  AIPerf: {
    program: 'aiperf',
    args: ({ url }, streams, runs) =>
      words`profile --model truth --url ${url} --endpoint-type chat --streaming --tokenizer ${tokenizer} --isl 8
        --concurrency ${streams} --request-count ${runs} --warmup-request-count ${streams}
        --artifact-dir out --ui-type none --no-gpu-telemetry --no-server-metrics`,
    read: (folder) =>
      lines(join(folder, 'out/profile_export.jsonl')).map(({ metrics }) => metrics.time_to_first_token.value),
  },
  'llama-benchy': {
    program: 'llama-benchy',
    args: ({ url }, streams, runs) =>
      words`--base-url ${`${url}/v1`} --model bench/truth --tokenizer ${tokenizerFolder()} --book-url ${`${url}/book`}
        --pp 8 --tg 32 --concurrency ${streams} --runs ${Math.ceil(runs / streams) + 1}
        --no-warmup --no-adapt-prompt --skip-coherence --latency-mode none --emit-progress out.jsonl`,
    read: (folder) => lines(join(folder, 'out.jsonl')).flatMap(({ ttft_s }) => (ttft_s ? ttft_s * 1000 : [])),
  },
  'llm-latency-bench': {
    program: 'llm-bench',
    args: ({ url }, streams, runs) =>
      words`--provider openai --model truth --prompt Hi --base-url ${`${url}/v1`} --api-key unused
        -n ${runs} --concurrency ${streams} --warmup ${Math.min(streams, 8)} --json out.json`,
    read: (folder) =>
      JSON.parse(readFileSync(join(folder, 'out.json'), 'utf8')).results.flatMap(({ ttft_ns }) =>
        ttft_ns ? ttft_ns / 1e6 : [],
      ),
  },
}

const isInstalled = ({ program }) =>
  tokenizer && process.env.PATH.split(delimiter).some((folder) => existsSync(join(folder, program)))

export const installedPeers = Object.entries(PEERS).filter(([, peer]) => isInstalled(peer))

/** The TTFTs of the last `runs` calls. */
export async function runPeer({ program, args, read }, server, streams, runs) {
  const cwd = mkdtempSync(join(tmpdir(), 'budget-peer-'))
  const env = {
    PATH: process.env.PATH,
    HOME: cwd,
    HF_HUB_CACHE: cache,
    HF_HUB_OFFLINE: '1',
    HF_DATASETS_OFFLINE: '1',
    HF_HUB_DISABLE_TELEMETRY: '1',
  }
  try {
    await promisify(execFile)(program, args(server, streams, runs, cwd).map(String), {
      cwd,
      env,
      timeout: 300_000,
      maxBuffer: 2 ** 26,
    })
    return read(cwd).slice(-runs)
  } finally {
    rmSync(cwd, { recursive: true })
  }
}
