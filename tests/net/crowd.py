"""crowd.py HOST PORT COUNT: open COUNT connections at once, and print how many got their own line back."""
import asyncio
import resource
import sys

host, port, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
resource.setrlimit(resource.RLIMIT_NOFILE, (count + 100, count + 100))


async def one(number):
    reader, writer = await asyncio.open_connection(host, port)
    writer.write(b"%d\n" % number)
    return int(await reader.readline()) == number


async def main():
    print(sum(await asyncio.gather(*map(one, range(count)))))


asyncio.run(main())
