//! The pair of UDP sockets that a track's RTP and RTCP arrive on.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};

use rustix::event::{PollFd, PollFlags, poll};
use socket2::{Domain, SockRef, Socket, Type};

use crate::capture::fault::{Fault, Reason};
use crate::capture::network::deadline::POLL;
use crate::capture::network::link::Link;

/// A keyframe comes all at once. The kernel grants no more than `net.core.rmem_max`.
const RECEIVE_BUFFER: usize = 4 << 20;

pub struct Udp {
    /// RTP's, then RTCP's.
    sockets: [UdpSocket; 2],
    /// Packets from anyone else are ignored.
    senders: Vec<IpAddr>,
    /// Where reports go.
    reports: Option<SocketAddr>,
    block: Vec<u8>,
}

impl Udp {
    /// Takes an even port and the next, on the interface that `link` uses.
    pub fn unicast(link: &Link) -> Result<Self, Fault> {
        let local = link.socket().local_addr()?;
        let bind = |port| {
            let mut address = local;
            address.set_port(port);
            UdpSocket::bind(address).ok()
        };
        let pair = |_| {
            let rtp = bind(0)?;
            let port = rtp.local_addr().ok().map(|it| it.port()).filter(|port| port % 2 == 0)?;
            Some([rtp, bind(port + 1)?])
        };
        let sockets = (0..64).find_map(pair);
        Self::new(sockets.ok_or_else(|| Reason::Failed.because("no UDP ports are free"))?, link)
    }

    pub fn multicast(link: &Link, group: Ipv4Addr, port: u16) -> Result<Self, Fault> {
        let interface = match link.socket().local_addr()?.ip() {
            IpAddr::V4(address) => address,
            IpAddr::V6(_) => Ipv4Addr::UNSPECIFIED,
        };
        let join = |port: u16| -> io::Result<UdpSocket> {
            let socket = Socket::new(Domain::IPV4, Type::DGRAM, None)?;
            socket.set_reuse_address(true)?;
            socket.bind(&SocketAddr::from((group, port)).into())?;
            socket.join_multicast_v4(&group, &interface)?;
            Ok(socket.into())
        };
        Self::new([join(port)?, join(port | 1)?], link)
    }

    fn new(sockets: [UdpSocket; 2], link: &Link) -> Result<Self, Fault> {
        SockRef::from(&sockets[0]).set_recv_buffer_size(RECEIVE_BUFFER)?;
        sockets.iter().try_for_each(|socket| socket.set_nonblocking(true))?;
        let senders = vec![link.socket().peer_addr()?.ip()];
        Ok(Self { sockets, senders, reports: None, block: vec![0; 64 << 10] })
    }

    pub fn port(&self) -> io::Result<u16> {
        Ok(self.sockets[0].local_addr()?.port())
    }

    /// Takes note of the camera's answer to SETUP.
    pub fn expect(&mut self, source: Option<IpAddr>, server_port: Option<u16>) {
        self.senders.extend(source);
        let Some(port) = server_port else { return };
        // A firewall lets packets in only from where some have gone.
        let _ = self.sockets[0]
            .send_to(&[0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], (self.senders[0], port));
        self.reports = Some((self.senders[0], port.saturating_add(1)).into());
    }

    pub fn report(&self, rtcp: &[u8]) {
        self.reports.inspect(|camera| _ = self.sockets[1].send_to(rtcp, camera));
    }

    /// Waits a short while for packets or for `link`. Returns whether that has something to read.
    pub fn wait(&self, link: &Link) -> bool {
        let [rtp, rtcp] = self.sockets.each_ref().map(|socket| PollFd::new(socket, PollFlags::IN));
        let mut all = [PollFd::new(link.socket(), PollFlags::IN), rtp, rtcp];
        poll(&mut all, POLL.try_into().ok().as_ref()).is_ok() && !all[0].revents().is_empty()
    }

    /// A packet that has come, and whether it is RTCP.
    pub fn take(&mut self) -> Option<(Vec<u8>, bool)> {
        self.sockets.iter().zip([false, true]).find_map(|(socket, is_rtcp)| {
            let (count, sender) = socket.recv_from(&mut self.block).ok()?;
            self.senders.contains(&sender.ip()).then(|| (self.block[..count].to_vec(), is_rtcp))
        })
    }
}
