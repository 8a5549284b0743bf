/** Runs `streams` loops at once. Each repeats `work` until it returns false. */
export async function repeatConcurrently(streams: number, work: () => Promise<boolean>): Promise<void> {
  const stream = async () => {
    while (await work());
  }
  await Promise.all(Array.from({ length: streams }, stream))
}
