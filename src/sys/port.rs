//! A descriptor that never blocks its task: what cannot be written now is queued.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::task::{Context, Poll, ready};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, FdFlags};
use rustix::net::{self, RecvAncillaryMessage, SendAncillaryMessage};
use tokio::io::unix::AsyncFd;

pub(crate) struct Port {
    fd: AsyncFd<OwnedFd>,
    queue: VecDeque<u8>,
}

/// Registers a descriptor with the running tokio runtime.
pub(super) fn register(fd: OwnedFd, interest: tokio::io::Interest) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as the `AsyncFd` owns it.
    Ok(unsafe { AsyncFd::register_with_interest(fd, interest) }?)
}

impl Port {
    pub(crate) fn new(fd: impl Into<OwnedFd>) -> io::Result<Self> {
        use tokio::io::Interest;
        let fd = fd.into();
        rustix::io::ioctl_fionbio(&fd, true)?;
        Ok(Self { fd: register(fd, Interest::READABLE | Interest::WRITABLE)?, queue: [].into() })
    }

    /// Writes what fits now and queues the rest. A closed peer shows when reading.
    pub(crate) fn write(&mut self, mut bytes: &[u8]) {
        if self.queue.is_empty() && !bytes.is_empty() {
            match rustix::io::write(&self.fd, bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(_) => return,
            }
        }
        self.queue.extend(bytes);
    }

    pub(crate) fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Writes from the queue, and is ready whenever that made it shorter.
    pub(crate) fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while !self.queue.is_empty() {
            let mut guard = ready!(self.fd.poll_write_ready(cx));
            let front = self.queue.as_slices().0;
            let written = match guard.as_mut() {
                Ok(guard) if guard.ready().is_write_closed() => usize::MAX,
                Ok(guard) => match guard.try_io(|fd| Ok(rustix::io::write(fd, front)?)) {
                    Ok(result) => result.unwrap_or(usize::MAX),
                    Err(_would_block) => continue,
                },
                Err(_) => usize::MAX,
            };
            if written >= self.queue.len() {
                self.queue = VecDeque::new();
            } else {
                self.queue.drain(..written);
            }
            return Poll::Ready(());
        }
        Poll::Pending
    }

    /// Waits until the queue is written, or the peer has gone.
    pub(crate) async fn flush(&mut self) {
        while !self.queue.is_empty() {
            std::future::poll_fn(|cx| self.poll_flush(cx)).await;
        }
    }

    /// Reads some bytes. Zero means the end, which a terminal reports as an error.
    pub(crate) fn poll_read(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<usize> {
        self.poll_io(cx, |fd| rustix::io::read(fd, &mut *buffer))
    }

    /// Reads what is there now, without waiting.
    pub(crate) fn try_read(&self, buffer: &mut [u8]) -> Option<usize> {
        rustix::io::read(&self.fd, buffer).ok().filter(|&count| count > 0)
    }

    /// The same as [`receive_descriptor`], once the socket is ready.
    pub(crate) fn poll_receive(
        &self,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
        descriptor: &mut Option<OwnedFd>,
    ) -> Poll<usize> {
        self.poll_io(cx, |fd| receive_descriptor(fd, buffer, descriptor))
    }

    fn poll_io(
        &self,
        cx: &mut Context<'_>,
        mut read: impl FnMut(&OwnedFd) -> Result<usize, Errno>,
    ) -> Poll<usize> {
        loop {
            let Ok(mut guard) = ready!(self.fd.poll_read_ready(cx)) else {
                return Poll::Ready(0);
            };
            match read(self.fd.get_ref()) {
                Err(Errno::AGAIN) if !guard.ready().is_read_closed() => guard.clear_ready(),
                Err(Errno::INTR) => {}
                result => return Poll::Ready(result.unwrap_or(0)),
            }
        }
    }
}

impl AsFd for Port {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

/// Sends a descriptor over a socket with the first of `bytes`, and says how many were sent.
pub(crate) fn send_descriptor(
    socket: impl AsFd,
    bytes: &[u8],
    fd: BorrowedFd<'_>,
) -> io::Result<usize> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = net::SendAncillaryBuffer::new(&mut space);
    let fds = [fd];
    control.push(SendAncillaryMessage::ScmRights(&fds));
    Ok(net::sendmsg(socket, &[IoSlice::new(bytes)], &mut control, net::SendFlags::empty())?)
}

/// Reads from a socket, and takes a descriptor that comes with the bytes.
pub(crate) fn receive_descriptor(
    socket: impl AsFd,
    buffer: &mut [u8],
    descriptor: &mut Option<OwnedFd>,
) -> Result<usize, Errno> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = net::RecvAncillaryBuffer::new(&mut space);
    let buffers = &mut [IoSliceMut::new(buffer)];
    let received = net::recvmsg(socket, buffers, &mut control, net::RecvFlags::empty())?;
    if let Some(RecvAncillaryMessage::ScmRights(mut fds)) = control.drain().next()
        && let Some(fd) = fds.next()
    {
        rustix::io::fcntl_setfd(&fd, FdFlags::CLOEXEC)?;
        *descriptor = Some(fd);
    }
    Ok(received.bytes)
}

/// Blocks until there is something to read, and fails with `WouldBlock` at the deadline.
pub(crate) fn wait_readable(fd: impl AsFd, deadline: Instant) -> io::Result<()> {
    let left = deadline.saturating_duration_since(Instant::now()).try_into();
    match poll(&mut [PollFd::new(&fd, PollFlags::IN)], left.ok().as_ref())? {
        0 => Err(io::ErrorKind::WouldBlock.into()),
        _ => Ok(()),
    }
}
